// The router picks the skill for each turn. Start any number.
package main

import "skillbus/internal/daemon"

func main() { daemon.Main(daemon.Worker("router", "picks the skill for each turn")) }
