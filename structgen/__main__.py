from structgen.cli.main import main

main()
