# How the bundled `indoor` is trained. models/indoor/README.md has the commands.
extra_labels: indoor_data/extras
unlabelled: void
fine_tuning: 0.6
distillation: 2
generator:
  tokens: 2700
  architecture:
    scales: [0.5, 1]
student:
  batch: 12
  steps: 4000
  views: 200000
