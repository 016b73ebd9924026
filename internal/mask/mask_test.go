package mask

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestMasks(t *testing.T) {
	for label, values := range map[string][]string{
		card: {"4111111111111111", "4111 1111 1111 1111", "5555-5555-5555-4444", "3782 822463 10005", "6205500000000000004",
			"6205 5000 0000 0000 004"},
		phone: {"13812345678", "138 1234 5678", "138-1234-5678", "+8613812345678", "+86 138 1234 5678", "8613812345678",
			"0086 13812345678", "86-13812345678", "+1 (415) 555-0132", "(415) 555-0132", "415.555.0132", "1-800-555-0132",
			"+44 20 7946 0958", "+33 6 12 34 56 78", "0044 20 7946 0958", "010-12345678", "+65 6123 4567", "(+86) 13812345678"},
		email:      {"mia.li3818@example.com", "a+b@mail.example.co.uk", "13812345678@163.com"},
		nationalID: {"11010519491231002X", "440524198001010014", "110105 19491231 002x", "123-45-6789"},
	} {
		for _, value := range values {
			for _, around := range []string{"%", "It is %.", "号码是%，谢谢", "(%)", "1001, % and 2 more"} {
				assert.Equal(t, strings.Replace(around, "%", label, 1), Text(strings.Replace(around, "%", value, 1)), value)
			}
		}
	}
	for text, want := range map[string]string{
		"13812345678 13912345678":     "[phone] [phone]",
		"order 1001 13812345678":      "order 1001 [phone]",
		"+8613812345678 2 items":      "[phone] 2 items",
		"4111 1111 1111 1111 12/28":   "[card] 12/28",
		"tel13812345678":              "tel[phone]",
		`said "call\n13812345678" ok`: `said "call\n[phone]" ok`,
	} {
		assert.Equal(t, want, Text(text))
	}
}

func TestLeavesAlone(t *testing.T) {
	for _, text := range []string{
		"", "order 1001", "#W2378156", "item 4107812777", "6086499569 1008292230", "2026-01-15", "2026-01-15 10:30:00",
		"2026-01-15T10:30:00.123456789+08:00", "20260115", "$1,234.56", "13812345678.50", "+12345678.90", "0.13812345678",
		"SF13812345678", "ORD-13812345678", "112-1234567-1234567", "202601151234567897", "4111111111111112", "1768473000000",
		"credit_card_9513926", "orders@1.2.0", "@mia", "192.168.100.200", "123456789", "550e8400-e29b-41d4-a716-446655440000",
		"tracking 286422338955", `{"price": 272.33, "note": "a\nb <c>"}`,
	} {
		assert.Equal(t, text, Text(text))
	}
}

func TestJSONStaysValid(t *testing.T) {
	for text, want := range map[string]string{
		`{"phone": 13812345678, "n": 2}`:        `{"phone": "[phone]", "n": 2}`,
		`["a\nmia@example.com"]`:                `["a\n[email]"]`,
		`{"t": "\u7535\u8bdd13812345678"}`:      `{"t": "电话[phone]"}`,
		`{"mia\u0040example.com": true}`:        `{"[email]": true}`,
		`{"inner": "{\"phone\": 13812345678}"}`: `{"inner": "{\"phone\": \"[phone]\"}"}`,
		`{"cut": "13812345678`:                  `{"cut": "[phone]`,
	} {
		assert.Equal(t, want, JSON(text))
		assert.Equal(t, want, Text(text))
	}
	assert.Equal(t, `"[card]"`, JSON("4111111111111111"))
}

var clean = strings.Repeat("Your order #W2378156 of 2026-01-15 holds item 4107812777 at $272.33, and is on its way. 您的订单已发货。", 40)

func TestCleanTextIsNotCopied(t *testing.T) {
	assert.Zero(t, testing.AllocsPerRun(10, func() { Text(clean) }))
}

func FuzzJSON(f *testing.F) {
	f.Add(`{"a": [13812345678, -4111111111111111, "(+86) 138 1234 5678\n", "a@b.co"]}`)
	f.Add("(415) 555-0132(415) 555-0132+11010519491231002X")
	f.Fuzz(func(t *testing.T, text string) {
		if masked := JSON(text); json.Valid([]byte(text)) && !json.Valid([]byte(masked)) {
			t.Fatalf("%q became %q", text, masked)
		}
	})
}

func BenchmarkCleanText(b *testing.B) {
	b.SetBytes(int64(len(clean)))
	for b.Loop() {
		Text(clean)
	}
}
