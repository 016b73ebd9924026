package deploy

import (
	"io/fs"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"
)

// Compose cannot be started without an engine, so this holds it to the files that are run.
func TestComposeFitsTheClusterFiles(t *testing.T) {
	t.Parallel()
	var compose struct {
		Services map[string]struct {
			Image       string
			Volumes     []string
			Environment map[string]string
		}
	}
	data, err := os.ReadFile("compose.yaml")
	require.NoError(t, err)
	require.NoError(t, yaml.Unmarshal(data, &compose))
	module, err := os.ReadFile("../go.mod")
	require.NoError(t, err)
	version := regexp.MustCompile(`nats-server/v2 v(\S+)`).FindSubmatch(module)[1]

	for _, name := range []string{"nats-1", "nats-2", "nats-3"} {
		node := compose.Services[name]
		require.Equal(t, "nats:"+string(version)+"-alpine", node.Image)
		require.Equal(t, name, node.Environment["SKILLBUS_NODE"])
		for _, file := range []string{"cluster", "workers", "clients"} {
			settings, err := fs.ReadFile(Broker, "nats/"+file+".conf")
			require.NoError(t, err)
			for _, used := range regexp.MustCompile(`: \$([A-Z_]+)`).FindAllSubmatch(settings, -1) {
				require.NotEmpty(t, node.Environment[string(used[1])], "%s.conf reads %s", file, used[1])
			}
		}
	}
	for _, name := range []string{"router", "assembler", "executor", "summarizer", "tracer", "gateway"} {
		require.DirExists(t, "../cmd/"+name)
		login := "tls://" + name + ":${NATS_" + strings.ToUpper(name) + "_PASSWORD}@nats-"
		require.Equal(t, 3, strings.Count(compose.Services[name].Environment["SKILLBUS_NATS_URL"], login), name)
	}
	for _, volume := range compose.Services["grafana"].Volumes {
		if source, _, _ := strings.Cut(volume, ":"); strings.HasPrefix(source, "./") {
			require.DirExists(t, source)
		}
	}
}
