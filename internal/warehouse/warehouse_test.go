package warehouse_test

import (
	"context"
	"io"
	"net"
	"os"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"skillbus/internal/warehouse"
	"skillbus/internal/warehouse/warehousetest"
	"skillbus/pkg/events"
)

const day = 24 * time.Hour

func TestErrorsHideThePassword(t *testing.T) {
	for _, dsn := range []string{
		"", "me:hunter2@127.0.0.1", "clickhouse://me:hunter2@127.0.0.1:port", "clickhouse://me:hunter2%zz@127.0.0.1",
		"clickhouse://me:hunter2/x@127.0.0.1", "http://me:123#hunter2@127.0.0.1", "https://me:hunter2@127.0.0.1",
		"http://127.0.0.1:port?password=hunter2",
	} {
		_, err := warehouse.Open(warehouse.Options{DSN: dsn})
		require.Error(t, err, dsn)
		assert.NotContains(t, err.Error(), "hunter2")
	}

	dead, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer func() { _ = dead.Close() }()
	go func() {
		for conn, err := dead.Accept(); err == nil; conn, err = dead.Accept() {
			_ = conn.Close()
		}
	}()
	for _, dsn := range []string{"clickhouse://me:hunter2@HOST", "http://me:hunter2@HOST", "http://HOST?username=me&password=hunter2"} {
		w := open(t, warehouse.Options{DSN: strings.Replace(dsn, "HOST", dead.Addr().String(), 1)})
		for _, err := range []error{
			w.Migrate(t.Context()),
			w.Insert(t.Context(), []*events.Envelope{commit("mia", 1, "hi")}),
			w.Query(t.Context(), "SHOW TABLES", new(strings.Builder), false),
		} {
			require.Error(t, err, dsn)
			assert.NotContains(t, err.Error(), "hunter2")
		}
	}
}

func TestRetentionMustFit(t *testing.T) {
	for _, retention := range []time.Duration{-day, 100 * 365 * day} {
		_, err := warehouse.Open(warehouse.Options{DSN: "clickhouse://127.0.0.1:9000", Retention: retention})
		assert.ErrorContains(t, err, "retention")
	}
}

func TestSeveralTracersMigrateAtOnce(t *testing.T) {
	o := warehouse.Options{DSN: warehousetest.DSN(t)}
	var all sync.WaitGroup
	for range 6 {
		w := open(t, o)
		all.Go(func() { assert.NoError(t, w.Migrate(t.Context())) })
	}
	all.Wait()
	w := open(t, o)
	insert(t, w, commit("mia", 1, "hi"))

	const mutations = "SELECT count() FROM system.mutations WHERE database = currentDatabase()"
	before := ask(t, w, mutations)
	require.NoError(t, w.Migrate(t.Context()))
	assert.Equal(t, before, ask(t, w, mutations), "an unchanged retention must not be applied again")
}

func TestRetentionKeepsAPrefixWhileTurnsUseIt(t *testing.T) {
	dsn := warehousetest.DSN(t)
	w := migrated(t, warehouse.Options{DSN: dsn})
	old := commit("mia", 1, "old")
	old.Received = now.Add(-30 * day)
	insert(t, w, old, aside(old))
	insert(t, w, commit("mia", 2, "new"))
	require.Equal(t, "2", ask(t, w, "SELECT count() FROM turns"))

	w = migrated(t, warehouse.Options{DSN: dsn, Retention: 7 * day})
	for _, table := range []string{"turn_rows", "call_rows", "model_call_rows", "prefix_rows"} {
		ask(t, w, "OPTIMIZE TABLE "+table+" FINAL")
	}
	assert.Equal(t, "1\t1\t2\t1040\t1\t1000", ask(t, w, totals))
	assert.Equal(t, prefix.ID, ask(t, w, "SELECT id FROM prefixes"))
}

func TestQuery(t *testing.T) {
	eachProtocol(t, func(t *testing.T, w *warehouse.Warehouse) {
		for _, c := range [][2]string{
			{`SELECT 1, 'a\tb''c', NULL, [1.5], map('k', (1, 'x')), toDate('2026-01-15'), toDecimal32(1.5, 2), true;`,
				`1	a\tb\'c	\N	[1.5]	{'k':(1,'x')}	2026-01-15	1.5	true`},
			{`SELECT '{"a":1}'::JSON, 1::Dynamic, toInt256(-1), toIPv4('127.0.0.1'), length(toString(sumState(1))) > 0`, `{"a":1}	1	-1	127.0.0.1	1`},
			{"-- why?\nWITH 2 AS n SELECT number * n FROM numbers(3) ORDER BY number DESC -- down", "4\n2\n0"},
			{"SELECT 1, 1, '?', '$1', '@a', '{a:b}' FORMAT TSV", "1\t1\t?\t$1\t@a\t{a:b}"},
			{"SELECT '', ''", "\t"},
			{"SELECT id FROM turns", ""},
			{"CREATE TABLE notes (n UInt8) ENGINE = Memory", ""},
			{"INSERT INTO notes VALUES (1), (2)", ""},
			{"SELECT sum(n) FROM notes", "3"},
			{"SHOW TABLES LIKE 'notes'", "notes"},
			{"SHOW TABLES LIKE 'nothing'", ""},
			{"DESCRIBE notes", "n\tUInt8\t\t\t\t\t"},
			{"EXISTS notes", "1"},
		} {
			assert.Equal(t, c[1], ask(t, w, c[0]), c[0])
		}

		var out strings.Builder
		require.NoError(t, w.Query(t.Context(), `SELECT arrayJoin(['订单', 'it''s\e[2J']) AS text, 7 AS n`, &out, true))
		assert.Equal(t, "text           n\n订单           7\nit's\\u001b[2J  7\n", out.String())

		for sql, want := range map[string]string{
			"SELECT nope FROM turns": "nope",
			"SELEC 1":                "Syntax error",
			"SELECT throwIf(number = 1) FROM numbers(2)": "throwIf",
			"SELECT 1 FORMAT JSON":                       "TSV",
		} {
			assert.ErrorContains(t, w.Query(t.Context(), sql, &out, false), want)
		}
	})
}

func TestAQueryEndsWhenItsCallerLeaves(t *testing.T) {
	w := migrated(t, warehouse.Options{DSN: warehousetest.DSN(t)})
	running := func() bool { return ask(t, w, "KILL QUERY WHERE query LIKE 'SELECT format%AS endless%' TEST") != "" }
	ctx, leave := context.WithCancel(t.Context())
	defer leave()
	ended := make(chan error, 1)
	go func() {
		ended <- w.Query(ctx, "SELECT sum(sleepEachRow(0.01)) AS endless FROM system.numbers SETTINGS max_block_size = 1", io.Discard, false)
	}()
	require.Eventually(t, running, time.Minute, 10*time.Millisecond)
	leave()
	require.ErrorIs(t, <-ended, context.Canceled)
	require.Eventually(t, func() bool { return !running() }, time.Minute, 10*time.Millisecond)
}

func TestDocumentedQueriesAnswer(t *testing.T) {
	doc, err := os.ReadFile("../../docs/traces.md")
	require.NoError(t, err)
	w := migrated(t, warehouse.Options{DSN: warehousetest.DSN(t)})
	e := commit("mia", 1, "I want a refund")
	e.Recovery, e.Fallbacks = time.Minute, []events.Fallback{events.FallbackModel}
	insert(t, w, e, aside(e), rated(e, events.RatingDown, "slow", 0))

	queries := regexp.MustCompile(`(?m)^SELECT .*;$`).FindAllString(string(doc), -1)
	require.NotEmpty(t, queries)
	for _, query := range queries {
		assert.NotEmpty(t, ask(t, w, query), query)
	}
	names := ask(t, w, `SELECT DISTINCT arrayJoin([table, name]) FROM system.columns
		WHERE database = currentDatabase() AND table NOT LIKE '%_rows' AND table != 'migrations'`)
	for name := range strings.FieldsSeq(names) {
		assert.Contains(t, string(doc), "`"+name+"`", "%s is not documented", name)
	}
}
