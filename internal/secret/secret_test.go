package secret

import (
	"encoding/base64"
	"encoding/json"
	"html"
	"net/url"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"
)

func FuzzHide(f *testing.F) {
	for _, seed := range []string{"sk1234abcd", "k+3/Zq==<&> \"é\\\n'", "--------", "密钥😀\x01"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, tail string) {
		if !utf8.ValidString(tail) || len(tail) > 200 {
			t.Skip()
		}
		key := "Zq7Zq8Zq9" + tail
		quoted, _ := json.Marshal(key)
		for _, echo := range []string{key, string(quoted), strings.ReplaceAll(string(quoted), "/", `\/`), url.QueryEscape(key), url.PathEscape(key), html.EscapeString(key)} {
			require.NotContains(t, Hide("got "+echo+".", key, "${KEY}"), "Zq7Zq8Zq9", echo)
		}
		for _, user := range []string{"", ":", "a:"} {
			require.Contains(t, Hide(base64.StdEncoding.EncodeToString([]byte(user+key)), key, "${KEY}"), "${KEY}")
		}
		require.Equal(t, "Zq7 is no key", Hide("Zq7 is no key", key, "${KEY}"))
	})
}
