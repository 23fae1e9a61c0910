from tabonnx.cli import main

main()
