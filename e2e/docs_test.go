package e2e

import (
	"fmt"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"skillbus/examples/shop"
	"skillbus/examples/shop/backend"
	"skillbus/internal/config"
	"skillbus/internal/schema"
	"skillbus/internal/skill"
	"skillbus/pkg/events"
)

func readDoc(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join("..", name))
	require.NoError(t, err)
	return string(text)
}

// examples returns a page's code blocks in one language.
func examples(t *testing.T, name, language string) (blocks []string) {
	t.Helper()
	for _, match := range regexp.MustCompile("(?s)```"+language+"\n(.*?)```").FindAllStringSubmatch(readDoc(t, name), -1) {
		blocks = append(blocks, match[1])
	}
	require.NotEmpty(t, blocks)
	return blocks
}

// runExamples runs shell blocks as one script, in which skillbus is a command. A block must print what its lines that
// start with "# " say.
func runExamples(t *testing.T, blocks, environ []string) {
	t.Helper()
	self, err := os.Executable()
	require.NoError(t, err)
	const divider = "-- next example --"
	script := fmt.Sprintf("set -eo pipefail\nskillbus() { %s=skillbus %q \"$@\"; }\n%s", programVariable, self, strings.Join(blocks, "echo "+divider+"\n"))
	shell := exec.CommandContext(t.Context(), "bash", "-c", script)
	shell.Dir, shell.Env = t.TempDir(), append(machineEnviron(), environ...)
	output, err := shell.CombinedOutput()
	require.NoError(t, err, "%s", output)
	for i, printed := range strings.Split(string(output), divider) {
		for _, expected := range regexp.MustCompile(`(?m)^# (.*)$`).FindAllStringSubmatch(blocks[i], -1) {
			require.Contains(t, printed, expected[1], blocks[i])
		}
	}
}

func TestTheHTTPExamplesRun(t *testing.T) {
	t.Parallel()
	for _, program := range []string{"bash", "curl", "jq"} {
		if _, err := exec.LookPath(program); err != nil {
			t.Skip("the examples need " + program)
		}
	}
	store, err := backend.Open(filepath.Join(t.TempDir(), "shop.json"))
	require.NoError(t, err)
	site := httptest.NewServer(store)
	defer site.Close()
	w := newWorld(t, setup{env: []string{"SHOP_URL=" + site.URL}})
	folder, err := skill.ReadFS("shop", shop.Files)
	require.NoError(t, err)
	w.publishFolder(folder)
	runExamples(t, examples(t, "docs/http.md", "sh"), append(w.environ, "URL="+w.Site.URL, "ADMIN="+adminKey))
}

func TestTheProtocolExamplesAreValid(t *testing.T) {
	t.Parallel()
	for _, example := range examples(t, "docs/protocol.md", "json") {
		shape := events.TurnSchema
		if strings.Contains(example, `"status"`) {
			shape = events.ReplySchema
		}
		value, err := schema.Decode([]byte(example))
		require.NoError(t, err)
		require.NoError(t, schema.MustCompile(shape).Check(value), example)
	}
}

func TestEverySettingIsDocumented(t *testing.T) {
	t.Parallel()
	page := readDoc(t, "docs/configuration.md")
	for field := range reflect.TypeFor[config.Config]().Fields() {
		if name := field.Tag.Get("env"); name != "" {
			assert.Contains(t, page, "`"+name+"`")
		}
	}
}

func TestLinksInTheDocsLeadSomewhere(t *testing.T) {
	t.Parallel()
	pages, err := filepath.Glob("../docs/*.md")
	require.NoError(t, err)
	for _, page := range append(pages, "../README.md", "../README.zh.md", "../CHANGELOG.md") {
		text, err := os.ReadFile(page)
		require.NoError(t, err)
		for _, link := range regexp.MustCompile(`\]\(([^):#]+)(#[^)]*)?\)`).FindAllStringSubmatch(string(text), -1) {
			_, err := os.Stat(filepath.Join(filepath.Dir(page), link[1]))
			assert.NoError(t, err, page)
		}
	}
}
