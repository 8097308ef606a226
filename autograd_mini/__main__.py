from autograd_mini.cli import main

main()
