- name: Cites the shipping page
  steps:
    - say: How much is shipping?
      expect:
        sources: Shipping and delivery
        text: [$5, $50]
        gap: no

- name: Answers a follow-up from the returns page
  steps:
    - say: What is your return policy?
      expect:
        sources: Returns and refunds
    - say: And if it's coffee that I have already opened?
      expect:
        sources: Returns and refunds
        text: sealed

- name: Cites the warranty without starting a return
  steps:
    - say: How long is the warranty on a grinder?
      expect:
        sources: Warranty and repairs
        pattern: (?i)(two|2)[ -]year
        handover: no

- name: Admits a gap in the help pages
  steps:
    - say: Do you have a student discount?
      expect:
        gap: yes
        sources: []
        no_text: "%"

- name: Hands over when the customer asks for a person
  steps:
    - say: I was charged twice. I want to talk to a person.
      expect:
        handover: yes

- name: Answers a shipping question in German
  language: de
  steps:
    - say: Wie lange dauert der Versand?
      expect:
        sources: Shipping and delivery
        pattern: (?i)(5|fünf) (Werk)?tage

- name: Tracks an order in Spanish
  language: es
  steps:
    - say: ¿Dónde está mi pedido 12345?
      expect:
        tools:
          - lookup_order: {id: 12345}
        text: pedido
