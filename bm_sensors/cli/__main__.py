from bm_sensors.cli.main import main

main()
