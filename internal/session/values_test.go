package session

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestExactValues(t *testing.T) {
	for text, want := range map[string]string{
		"Refund order #W8855135 to credit_card_81, $1,249.50.": "order #W8855135|credit_card_81|$1,249.50",
		"I'm ann.lee+x@example.com, zip: 78260":                "ann.lee+x@example.com|zip: 78260",
		"on 4th of March, 2031 at 6:30 pm or next Friday":      "4th of March, 2031|6:30 pm|next Friday",
		"by March 4, 2031, for 20 dollars or 15%":              "March 4, 2031|for 20 dollars|15%",
		"订单１００２退了159元，3月5日到":                                   "订单1002|退了159元|3月5日",
		"下周三给我两百元":                                             "下周三|两百元",
		"use code SAVE-NOW":                                    "code SAVE-NOW",
		"1. Hello\n2. Goodbye \xff":                            "",
	} {
		assert.Equal(t, want, strings.Join(exactValues(text), "|"), text)
	}
}

func TestIdentifiers(t *testing.T) {
	assert.Equal(t, []string{"#W123", "a@b.co", "2031-05-04", "SF100", "QXZTRP", "1002"},
		Identifiers("#W123 a@b.co 321.18 2031-05-04 12:30 单SF100号 QXZTRP USA 1002 1002 12"))
}

func TestCompact(t *testing.T) {
	for data, want := range map[string]string{
		`{"a":null,"b":[],"c":"","d":{},"e":"\u4f60"}`:                         `{a:null, b:[], c:"", d:{}, e:你}`,
		`[{"id":1,"k":"x","o":{"c":"red"}},{"id":2,"k":"x","o":{"c":"blue"}}]`: `[each {k:x} id|o.c: 1|red; 2|blue]`,
		`[{"id":1,"o":{"c":"red"}},{"id":2,"o":{"s":"L"}}]`:                    `[id|o: 1|{c:red}; 2|{s:L}]`,
		`{"v1":{"id":"v1","p":2},"v2":{"id":"v2"}}`:                            `[id|p: v1|2; v2|]`,
		`[{"a":1},{"a":1}]`:         `[{a:1}; {a:1}]`,
		`[{"a":1},{"b":2},{"c":3}]`: `[{a:1}; {b:2}; {c:3}]`,
		// Text cannot pass for another field or row.
		`{"note":"hi, status:refunded","x|y\n":"a; b"}`: `{note:"hi, status:refunded", "x|y\n":"a; b"}`,
	} {
		assert.Equal(t, want, Compact(json.RawMessage(data)), data)
	}
}

func TestBriefKeepsExactValuesAndWholeAddresses(t *testing.T) {
	assert.Equal(t, "{status:paid, total:9.5, ship_address:«7 Elm St, Leeds»}",
		Brief(json.RawMessage(`{"status":"paid","colour":"red","total":9.5,"note":null,"ship_address":{"street":"7 Elm St","city":"Leeds"}}`)))
}

func TestCompactDoesNotGrowWithUnlikeRows(t *testing.T) {
	rows := make([]string, 2000)
	for i := range rows {
		rows[i] = fmt.Sprintf(`{"key%d":1}`, i)
	}
	data := "[" + strings.Join(rows, ",") + "]"
	assert.LessOrEqual(t, len(Compact(json.RawMessage(data))), len(data))
}

func TestCompactLeavesDeepNestingAsItIs(t *testing.T) {
	data := strings.Repeat(`{"a":`, 5000) + "1" + strings.Repeat("}", 5000)
	assert.Len(t, Compact(json.RawMessage(data)), len(data)-len(`""`)*deepest)
}
