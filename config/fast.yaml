# For an Orin Nano or a robot without a GPU: `--preset fast`.
window: 1
student:
  tokens: 190
  steps: 4000
  views: 4000
