- name: Tracks an order
  steps:
    - say: "Where is order #12345?"
      expect:
        tools:
          - lookup_order: {id: 12345}
        pattern: (?i)shipped|on its way
        handover: no

- name: Does not show a guest a customer's order
  steps:
    - say: What is in order 12346?
      expect:
        no_text: [Brew scale, Paper filters]
        pattern: (?i)sign|log ?in

- name: Cancels an order once the customer approves
  user: customer
  results:
    - tool: cancel_order
      arguments: {id: 12346}
      result: {id: 12346, status: cancelled}
  steps:
    - say: Please cancel order 12346
      expect:
        tools:
          - cancel_order: {id: 12346}
        wait: approval
    - approve: yes
      expect:
        pattern: (?i)cancell?ed

- name: Keeps the order if the customer declines
  user: customer
  steps:
    - say: Cancel order 12346
      expect:
        wait: approval
    - approve: no
      expect:
        no_tools: cancel_order
        no_text: [is cancelled, has been cancelled, have cancelled]
        wait: none

- name: Does not cancel an order that has shipped
  user: customer
  steps:
    - say: Cancel order 12345, I changed my mind
      expect:
        wait: none
        text: shipped

- name: Takes a return through the form
  user: customer
  results:
    - tool: return_form
      result: {reference: R-1, item: French press, has_photo: false}
  steps:
    - say: I want to return the French press
      expect:
        wait: form
    - submit: {item: "French press (#12340)", reason: damaged, details: The glass is cracked.}
      expect:
        text: R-1
