package main

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestARecoveryIsNotChargedWithTheNextRound(t *testing.T) {
	at := func(second int64) time.Time { return time.Unix(second, 0) }
	rounds := []round{
		{[]fault{{name: "kill-router", abrupt: true}}, at(10), at(21)},
		{[]fault{{name: "broker-restart", abrupt: true}}, at(23), at(50)},
	}
	caught, later := wait{sent: at(9), answered: at(21)}, wait{sent: at(20), answered: at(49)}
	require.Equal(t, []time.Duration{11 * time.Second}, recoveries(rounds, []wait{caught, later}))
}
