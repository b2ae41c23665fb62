from spino_ros.cli.main import main

main()
