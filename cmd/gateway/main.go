// The gateway serves the HTTP API and the console. Start any number.
package main

import (
	"skillbus/internal/daemon"
	"skillbus/internal/front"
)

func main() { daemon.Main(front.Program) }
