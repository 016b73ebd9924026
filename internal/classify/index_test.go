package classify_test

import (
	"slices"
	"testing"

	"skillbus/internal/classify"
)

func TestSearch(t *testing.T) {
	x := classify.NewIndex([]string{
		"Refunds reach the card within five days.",
		"Shipping is free over 50 euros. Express shipping takes one day.",
		"退款会在五天内退回银行卡。",
		"订单满五十元免运费。",
		"Error 4012 means that the card has expired.",
		"Who are you?",
		"",
	})
	for _, c := range []struct {
		query string
		k     int
		want  []int
	}{
		{"when is the refund", 3, []int{0}},
		{"ＳＨＩＰＰＩＮＧ", 3, []int{1}},
		{"运费是多少", 3, []int{3}},
		{"expired card", 3, []int{4, 0}},
		{"expired card", 1, []int{4}},
		{"expired card", 0, nil},
		{"4012", 3, []int{4}},
		{"4013", 3, nil},
		{"who are you", 3, []int{5}},
		{"the weather", 3, nil},
		{"", 3, nil},
	} {
		var got []int
		for _, hit := range x.Search(c.query, c.k) {
			got = append(got, hit.Index)
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%q, k=%d: got %v, want %v", c.query, c.k, got, c.want)
		}
	}
	if hits := classify.NewIndex(nil).Search("card", 3); len(hits) != 0 {
		t.Errorf("empty index: got %v", hits)
	}
}
