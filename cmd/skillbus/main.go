// Skillbus serves agents, and is the command line for everything around them.
package main

import (
	"skillbus/internal/cli"
	"skillbus/internal/daemon"
	"skillbus/internal/engine"
)

func main() {
	engine.RunIfChild()
	daemon.Main(cli.Root)
}
