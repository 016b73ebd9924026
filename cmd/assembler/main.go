// The assembler builds each turn's prompt. Start any number.
package main

import "skillbus/internal/daemon"

func main() { daemon.Main(daemon.Worker("assembler", "builds each turn's prompt")) }
