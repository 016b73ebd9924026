// The tracer writes every turn and call to ClickHouse. Start any number.
package main

import "skillbus/internal/daemon"

func main() { daemon.Main(daemon.Worker("tracer", "writes every turn and call to ClickHouse")) }
