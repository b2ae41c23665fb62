# How the bundled `street` is trained. models/street/README.md has the commands.
extra_labels: street_extras
fine_tuning: 0.6
anchoring: 0
window: 1
student:
  batch: 5
  steps: 2300
  views: 3300
