package main

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func writeSet(t *testing.T, examples, test string) string {
	t.Helper()
	dir := t.TempDir()
	folder := filepath.Join(dir, "routing", "shop")
	if err := os.MkdirAll(folder, 0o750); err != nil {
		t.Fatal(err)
	}
	for name, text := range map[string]string{"examples.jsonl": examples, "test.jsonl": test} {
		if err := os.WriteFile(filepath.Join(folder, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

const examples = `{"text":"refund me","skill":"refund"}
{"text":"track my parcel","skill":"track"}`

func TestOutOfScopeRowsCountAgainstSureOnly(t *testing.T) {
	sets, err := loadSets(writeSet(t, examples, `{"text":"refund me","skill":"refund"}
{"text":"track my parcel","skill":"refund"}
{"text":"refund me","skill":null}
{"text":"zzz","skill":null}`), "test")
	if err != nil {
		t.Fatal(err)
	}
	got := measure(sets[0], sets[0].classes)
	if got.top1 != 50 || got.top5 != 100 || got.sure != 75 || int(got.sureRight) != 33 {
		t.Errorf("got %+v", got)
	}
}

func TestErrorsSayWhatIsWrong(t *testing.T) {
	for want, args := range map[string][]string{
		"try -data":         nil,
		"no SET/test.jsonl": {"-data", t.TempDir()},
		"test.jsonl:2":      {"-data", writeSet(t, examples, "{}\nnot json")},
		"needs labelled":    {"-data", writeSet(t, "", examples)},
	} {
		if err := run(args, io.Discard); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestEmbeddingsReachTheRanking(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		vector := "[1,0]"
		if strings.Contains(string(body), "parcel") || strings.Contains(string(body), "zzz") {
			vector = "[0,1]"
		}
		fmt.Fprintf(w, `{"data":[{"index":0,"embedding":%s}]}`, vector)
	}))
	defer server.Close()
	sets, err := loadSets(writeSet(t, examples, `{"text":"zzz","skill":"track"}`), "test")
	if err != nil {
		t.Fatal(err)
	}
	without := measure(sets[0], sets[0].classes)
	if err := embed(t.Context(), server.URL, "any", sets); err != nil {
		t.Fatal(err)
	}
	if with := measure(sets[0], sets[0].classes); without.top1 != 0 || with.top1 != 100 {
		t.Errorf("top-1 is %v without vectors, and %v with them", without.top1, with.top1)
	}
}
