package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
)

// The README's first command, and its follow-ups, with no server left running between them.
func TestDemoThenSQL(t *testing.T) {
	t.Parallel()
	data := filepath.Join(t.TempDir(), "data")
	got := command(t, nil, "\uFEFFWhere is my parcel for order 1002?\r\n\r\nWhat is in it?\r\nI want a refund for order 1001\nyes", "demo", "--data", data)
	require.Zero(t, got.status, got.stderr)
	require.Regexp(t, `(?s)^Order 1002 .* is in Hangzhou.*\nOrder 1002 .*headphones.*\nRefund ¥159.00 .*\nDone. Refund R-1001`, got.stdout)

	got = command(t, nil, "订单１００２的快递到哪了？\n里面有什么？\n订单1001我要退款\n推荐一款耳机\n", "demo", "--data", data)
	require.Regexp(t, `(?s)^订单1002.*已到达杭州.*\n订单1002.*头戴式降噪耳机.*\n订单1001已经退款.*\n.*需要语言模型`, got.stdout)
	require.Contains(t, got.stderr, "OPENAI_BASE_URL")

	got = command(t, nil, "", "sql", "--data", data, "SELECT skill, status, prompt_tokens FROM turns ORDER BY time LIMIT 3")
	require.Equal(t, "logistics\tok\t0\norders\tok\t0\nrefund\tneeds_confirmation\t0\n", got.stdout, got.stderr)
}

func TestServePublishChatTrace(t *testing.T) {
	t.Parallel()
	data := t.TempDir()
	direct := func(reply string) files { return files{"greet": "direct: {reply: " + reply + "}"} }
	serve := spawn(t, "skillbus", nil, "serve", writeFolder(t, direct("first")), "--data", data, "--http", "127.0.0.1:0", "--nats-listen", "127.0.0.1:0")
	await(t, serve.ready)
	run := func(stdin string, args ...string) result {
		return command(t, nil, stdin, append(args, "--data", data)...)
	}

	require.Equal(t, "first\n", run("hi\n", "chat", "bot").stdout)
	require.Contains(t, run("", "publish", writeFolder(t, direct("second"))).stdout, "affected: greet")
	reply := run("hi\n", "chat", "bot", "--json").stdout
	require.Equal(t, "second", gjson.Get(reply, "text").Str)
	counted := run("", "sql", "SELECT count() FROM turns")
	for deadline := time.Now().Add(patience); strings.Contains(counted.stderr, "tracer is behind") && time.Now().Before(deadline); {
		counted = run("", "sql", "SELECT count() FROM turns")
	}
	require.Equal(t, "2\n", counted.stdout)
	require.Contains(t, run("", "trace", gjson.Get(reply, "id").Str).stdout, "second")

	for cause, args := range map[string][]string{
		"no agent named":    {"chat", "nobody"},
		"no such turn":      {"trace", "t-404"},
		"nonsense":          {"sql", "SELECT nonsense FROM turns"},
		"another server":    {"serve"},
		"no worker named":   {"serve", "--workers", "ruoter"},
		"embedded, off":     {"serve", "--clickhouse", "inside"},
		"unknown key":       {"publish", writeFolder(t, files{"greet": "direkt: {}"})},
		"publish AGENT_DIR": {"publish"},
	} {
		got := run("hi\n", args...)
		require.NotZero(t, got.status, args)
		require.Contains(t, got.stderr, cause)
	}
	require.Equal(t, "second\n", run("hi\n", "chat", "bot").stdout, "a refused folder leaves the last good one")

	key, err := os.ReadFile(filepath.Join(data, "admin.key"))
	require.NoError(t, err)
	require.NotContains(t, serve.said(), strings.TrimSpace(string(key)))
	require.NoError(t, serve.Process.Signal(syscall.SIGTERM))
	await(t, serve.exited)
	require.True(t, serve.ProcessState.Success())
	require.Contains(t, run("hi\n", "chat", "bot").stderr, "no server is running")
}

func TestTracesWaitForAnEngine(t *testing.T) {
	t.Parallel()
	data, agent := t.TempDir(), writeFolder(t, files{"greet": "direct: {reply: hello}"})
	serve := spawn(t, "skillbus", []string{"PATH=", "XDG_CACHE_HOME=" + t.TempDir(), "HOME=" + t.TempDir(), "CHDB_LIB_PATH="},
		"serve", agent, "--data", data, "--http", "127.0.0.1:0", "--nats-listen", "127.0.0.1:0")
	await(t, serve.ready)
	require.Equal(t, "hello\n", command(t, nil, "hi", "chat", "bot", "--data", data).stdout)
	require.Contains(t, command(t, nil, "", "sql", "SELECT 1", "--data", data).stderr, "no ClickHouse")
	require.NoError(t, serve.Process.Kill())
	await(t, serve.exited)
	require.Equal(t, 1, strings.Count(serve.said(), "CHDB_LIB_PATH"), serve.said())

	require.Equal(t, "hi\n", command(t, nil, "", "sql", "SELECT text FROM turns", "--data", data).stdout)
}
