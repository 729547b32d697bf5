- name: Shows gift cards, then adds the pick to the cart
  results:
    - tool: add_to_cart
      arguments: {sku: g1}
      result:
        added: Pour-over kit
        items: [1 × Pour-over kit]
        total_with_shipping: US$50
        url: /cart/
  steps:
    - say: Help me find a gift for someone who loves coffee
      expect:
        options: [g1, g2, g3]
        no_tools: add_to_cart
    - pick: Pour-over kit
      expect:
        text: Pour-over kit
        no_tools: add_to_cart
    - say: Yes, please add it to my cart
      expect:
        tools:
          - add_to_cart: {sku: g1, quantity: 1}

- name: Keeps gift ideas within a budget
  steps:
    - say: I need a gift for under $50
      expect:
        options: g1
        no_options: [g2, g3]

- name: Does not offer a product that is out of stock
  steps:
    - say: Can I get the glass siphon?
      expect:
        tools: search_catalog
        no_options: g16
        pattern: (?i)out of stock|sold out|not in stock|unavailable|not available

- name: Quotes the catalog's price
  steps:
    - say: How much is the gooseneck kettle?
      expect:
        tools: search_catalog
        text: $79
