// The summarizer sums up sessions after their replies have gone. Start any number.
package main

import "skillbus/internal/daemon"

func main() {
	daemon.Main(daemon.Worker("summarizer", "sums up sessions after their replies have gone"))
}
