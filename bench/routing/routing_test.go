package main

import (
	"io"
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
