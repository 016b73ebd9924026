package classify_test

import (
	"math"
	"reflect"
	"testing"

	"skillbus/internal/classify"
)

// embed points along one axis, on top of a part that all vectors share, as real embeddings do.
func embed(axis, variant int) []float32 {
	v := make([]float32, 12)
	v[axis], v[4+variant], v[11] = 1, 0.5, 2
	return v
}

func embeddedShop(axis func(class, text int) int) []classify.Class {
	classes := shop()
	for i := range classes {
		for j := range 1 + len(classes[i].Triggers) {
			classes[i].Vectors = append(classes[i].Vectors, embed(axis(i, j), j))
		}
	}
	return classes
}

func byClass(class, _ int) int { return class }

func TestVectorsRouteWhatWordsCannot(t *testing.T) {
	m := classify.Train(embeddedShop(byClass))
	if r := m.Rank("locked out", embed(2, 6), 1); r.Candidates[0].Name != "account" || r.Foreign {
		t.Errorf("got %+v", r)
	}
	if r := m.Rank("sing a song", embed(3, 6), 1); !r.Foreign {
		t.Errorf("unrelated vector: got %+v", r)
	}
	if r := m.Rank("我要退税", embed(0, 6), 1); r.Candidates[0].Name == "refund" {
		t.Errorf("a vector overruled a not-trigger: %+v", r)
	}
}

func TestVectorsOfDescriptionsAlone(t *testing.T) {
	m := classify.Train([]classify.Class{
		{Name: "refund", Description: "Refunds.", Vectors: [][]float32{embed(0, 0)}},
		{Name: "account", Description: "Passwords.", Vectors: [][]float32{embed(1, 1)}},
	})
	if r := m.Rank("locked out", embed(1, 6), 1); r.Candidates[0].Name != "account" || r.Foreign {
		t.Errorf("got %+v", r)
	}
}

func TestMeaninglessVectorsDoNotOverruleWords(t *testing.T) {
	m := classify.Train(embeddedShop(func(_, text int) int { return text % 3 }))
	if r := m.Rank("reset the password", embed(0, 6), 1); r.Candidates[0].Name != "account" {
		t.Errorf("got %+v", r)
	}
}

func TestUnusableVectorsAreIgnored(t *testing.T) {
	classes := embeddedShop(byClass)
	classes[0].Vectors = nil
	classes[1].Vectors[2] = []float32{1}
	m := classify.Train(classes)
	want := classify.Train(shop()).Rank("refund please", nil, 3)
	nan := embed(1, 0)
	nan[0] = float32(math.NaN())
	for _, v := range [][]float32{nil, {1, 2}, make([]float32, 12), nan} {
		if got := m.Rank("refund please", v, 3); !reflect.DeepEqual(got, want) {
			t.Errorf("%v: got %+v, want %+v", v, got, want)
		}
	}
}
