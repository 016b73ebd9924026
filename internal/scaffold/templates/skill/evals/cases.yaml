# "skillbus eval" runs these. Positive cases must reach the skill, and negative ones must not.
positive:
  - say: "<<index .Triggers 0>>"
    reply: "<<.Expected>>"
<<- range .Tests>>
  - "<<.>>"
<<- end>>
negative:
  - name three moons of Jupiter
  - 木星有几颗卫星
