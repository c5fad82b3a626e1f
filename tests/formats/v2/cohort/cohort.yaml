name: simulated cohort
simulated: true
base: .
