package tokens

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"
)

func randomText(r *rand.Rand) string {
	parts := []string{
		" ", " ", " ", "  ", "\n", "\r\n", "\t", "order", "It's", "DON'T", "'", "camelCase", "1", "42", "100234", "3.50", "#W88", "_", "/", "://",
		`{"a":`, ",", ".", "我的订单", "，", "。", "é", "e\u0301", "रद्द", "👍", "…", "\u00a0",
	}
	var text strings.Builder
	for range r.IntN(40) {
		text.WriteString(parts[r.IntN(len(parts))])
	}
	return text.String()
}

func TestCountsAreTheTokenizers(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for range 3000 {
		text := randomText(r)
		want := encode(text)
		require.Equal(t, want, Count(text), "%q", text)
		require.True(t, Within(text, want), "%q", text)
		require.False(t, Within(text, want-1), "%q", text)
	}
	for n := range 1000 {
		require.Equal(t, 2, encode(fmt.Sprint(n))+encode(fmt.Sprintf("%03d", n)))
	}
}

func TestChineseIsNotUndercounted(t *testing.T) {
	text := strings.Repeat("请问我上周买的蓝牙耳机什么时候能送到？", 20)
	require.Equal(t, encode(text), Count(text))
	require.Greater(t, Count(text), 2*utf8.RuneCountInString(text)/4)
}

func TestClipFitsItsLimit(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 4))
	for i := range 2000 {
		text, limit := randomText(r), 1+r.IntN(30)
		if i%100 == 0 {
			text = strings.Repeat([]string{"x", "汉"}[i/100%2], 5000)
		}
		clipped := Clip(text, limit)
		require.Equal(t, Count(clipped.Text), clipped.Tokens)
		require.LessOrEqual(t, clipped.Tokens, limit)
		require.Equal(t, Count(text) <= limit, clipped.Text == text, "%q", text)
		require.True(t, utf8.ValidString(clipped.Text) && strings.HasPrefix(text, strings.TrimSuffix(clipped.Text, "…")))
	}
}

func TestClipLeavesNoHalfIdentifier(t *testing.T) {
	for limit := range 20 {
		clipped := Clip("refund to credit_card_8105988 for 1,234.50 now", limit).Text
		require.Equal(t, strings.Contains(clipped, "credit"), strings.Contains(clipped, "credit_card_8105988"), clipped)
		require.Equal(t, strings.Contains(clipped, " 1"), strings.Contains(clipped, "1,234.50"), clipped)
	}
}

func BenchmarkCount(b *testing.B) {
	text := strings.Repeat("Your order #W8855135 of $321.18 was delivered on March 4th. ", 130)
	b.SetBytes(int64(len(text)))
	for b.Loop() {
		Count(text)
	}
}
