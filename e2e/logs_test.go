package e2e

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/require"

	"skillbus/internal/bus"
	"skillbus/pkg/events"
)

// Nothing can take a user who is forgotten out of the logs.
func TestAWorkersLogNamesNoUser(t *testing.T) {
	t.Parallel()
	w := newWorld(t, setup{agent: refunds, model: obedient, bare: true})
	w.tool("refund", http.StatusBadGateway, "")
	w.tool("hook", http.StatusForbidden, "")
	w.work("router", "assembler")
	executor := spawn(t, "executor", w.environ)
	require.Equal(t, events.StatusHandoff, w.ask("quokka", events.Turn{Text: `refund {"order_id": "1001"}`}).Status)
	for _, broken := range []*nats.Msg{
		{Subject: "turn.execute.bot.quokka.98", Data: []byte{events.Format, 0xff}},
		{Subject: "turn.execute.bot.quokka.99", Header: nats.Header{"Skillbus-Payload": {"gone"}}},
	} {
		_, err := w.Bus.Put(t.Context(), broken)
		require.NoError(t, err)
	}
	for _, complaint := range []string{"answered 403", "was dropped", "read the payload"} {
		require.Eventually(t, func() bool { return strings.Contains(executor.said(), complaint) }, patience, 10*time.Millisecond, complaint)
	}
	require.NotContains(t, executor.said(), "quokka")
	require.Contains(t, executor.said(), bus.Hooks+":1", "the log says where to find the message")
}
