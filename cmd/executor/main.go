// The executor runs each turn's skill, and commits its outcome. Start any number.
package main

import "skillbus/internal/daemon"

func main() {
	daemon.Main(daemon.Worker("executor", "runs each turn's skill, and commits its outcome"))
}
