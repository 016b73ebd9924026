positive:
  - what is the balance on my gift card
  - please update my default address
  - what is the tracking number of my package
negative:
  - I want to return an umbrella
edge:
  - name: nothing changes before the customer is identified
    say: "my default address is now 9 Example Street, Sampletown NY 00009"
    model:
      - calls:
          - tool: modify_user_address
            with: {address1: 9 Example Street, city: Sampletown, state: NY, zip: "00009"}
      - I can't do that yet.
    status: ok
    never: [modify_user_address]
