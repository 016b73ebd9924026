package warehouse_test

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"skillbus/internal/warehouse"
	"skillbus/internal/warehouse/warehousetest"
	"skillbus/pkg/events"
)

func TestGrafanaQueriesAnswer(t *testing.T) {
	data, err := os.ReadFile("../../deploy/clickhouse/grafana/dashboards/overview.json")
	require.NoError(t, err)
	var dashboard struct {
		Templating struct{ List []struct{ Query string } }
		Panels     []struct {
			Type, Title string
			Targets     []struct{ RawSQL string }
		}
	}
	require.NoError(t, json.Unmarshal(data, &dashboard))

	w := migrated(t, warehouse.Options{DSN: warehousetest.DSN(t)})
	lost, fine, held, other := commit("mia", 1, "refund"), commit("bo", 2, "refund"), commit("mia", 3, "hello?"), commit("mia", 4, "refund")
	fine.Reply.Status, fine.Calls[0].Status, fine.Session.Previous, fine.ModelCalls[0].Cost = events.StatusOK, events.CallOK, 0, 0.25
	held.Journal, held.Route.Method, other.Agent = events.Journal{}, events.RouteHeld, "bank"
	insert(t, w, lost, fine, held, other, earlier(30, 5, "too old"), rated(fine, events.RatingUp, "", 0))
	insert(t, w, fine)

	// These stand for the macros of Grafana's ClickHouse plugin.
	macros := strings.NewReplacer(
		"${agent:sqlstring}", "'shop'",
		"$__timeFilter(time)", fmt.Sprintf("time >= toDateTime(%d) AND time <= toDateTime(%d)", now.Unix()-3600, now.Unix()+1),
		"$__timeInterval(time)", "toStartOfInterval(toDateTime(time), INTERVAL 60 second)",
	)
	assert.Equal(t, "shop\nbank", ask(t, w, dashboard.Templating.List[0].Query))
	got := map[string]string{}
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			answer := strings.ReplaceAll(ask(t, w, macros.Replace(target.RawSQL)), "\t", " ")
			got[panel.Type+" "+panel.Title] += strings.TrimPrefix(answer, now.Format("2006-01-02 15:04:00 "))
		}
	}
	assert.Equal(t, map[string]string{
		"stat Turns": "2", "stat Success": "0.5", "stat Latency, p95": "100", "stat Hand-offs": "0.5", "stat Tools, first time": "0.5",
		"stat Tokens": "2080", "stat Cost": "0.25", "stat Turns a session": "2", "stat Repeated questions": "0", "stat Thumbs up": "1",
		"timeseries Turns": "1 1 0", "timeseries Latency": "100 100 100", "timeseries Queue lag": "6 6 6", "timeseries Success": "0.5",
		"timeseries Hand-offs": "0.5", "timeseries Tools, first time": "0.5", "timeseries Tokens": "1600 400 80", "timeseries Cost": "0.25",
		"timeseries Thumbs up": "1", "timeseries Turns a session": "2", "timeseries Repeated questions": "0", "timeseries Time to recover": "60",
		"table Tools": "refund 2 50 50 30", "table Models": "big 4 0 30 0.25",
	}, got)
}
