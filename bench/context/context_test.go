package main

import (
	"io"
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"skillbus/internal/skill"
)

func TestAValueOrAToolThatIsNotThereCountsAgainstUs(t *testing.T) {
	services := []service{
		{Skill: "vault", Description: "Keeps codes.", triggers: []string{"open the vault"}, Tools: []toolSpec{{Name: "peek", Description: "Peek.", Parameters: []byte(`{"type":"object"}`)}}},
		{Skill: "door", Description: "Works doors.", triggers: []string{"unlock a door"}, Tools: []toolSpec{{Name: "unlock", Description: "Unlock.", Parameters: []byte(`{"type":"object"}`)}}},
	}
	call := func(tool, args, result string) recordedCall { return recordedCall{tool, []byte(args), []byte(result)} }
	played := &trial{everything: services, agent: func() (*skill.Agent, error) { return newAgent(nil, services, noFields) }}
	played.set = &set{dialogues: []dialogue{{Turns: []recordedTurn{
		{User: "open the vault", Skill: "vault", Calls: []recordedCall{call("peek", `{}`, `{"code":"Z-9911"}`)}, Reply: "Open."},
		{User: "now 17", Skill: "door", Calls: []recordedCall{call("unlock", `{"code":"Z-9911","n":17,"new":"1"}`, `{}`), call("gone", `{}`, `{}`)}, Reply: "Done."},
	}}}}
	require.NoError(t, played.play(t.Context(), t.Logf))
	require.Equal(t, []int{2, 1, 0}, []int{played.values, played.visible, played.loaded}, "the code is another skill's result")
	require.Equal(t, []int{3, 2, 1}, []int{played.toolCalls, played.offered, played.switches})
	require.Positive(t, played.spent[skill.ToolSwitch])
	require.Positive(t, played.spent[skill.ToolRecall])
}

func TestTheLongConversation(t *testing.T) {
	got, err := playLong(t.Context(), 200)
	require.NoError(t, err)
	require.True(t, got.history > 450 && got.history <= 900, got.history)
	require.True(t, got.orderShown)
	require.Equal(t, []int{400, 400}, []int{got.identifiers, got.got})
}

func TestASampleOfTheRecordings(t *testing.T) {
	const dir = "../../../shared/data"
	if _, err := os.Stat(dir); err != nil {
		t.Skip("the recorded conversations are not beside this repository")
	}
	trials, err := plan(dir, "../../examples/retail", 8)
	require.NoError(t, err)
	for _, played := range trials[:2] {
		require.NoError(t, played.play(t.Context(), func(string, ...any) {}))
		require.Greater(t, ratio(played.visible, played.values), 0.98, played.name())
		require.Greater(t, ratio(played.offered, played.toolCalls), 0.98, played.name())
		require.Less(t, ratio(played.total(), played.baseline), 0.3, played.name())
	}
}

func TestMissingDataSaysWhatToDo(t *testing.T) {
	require.ErrorContains(t, run(t.Context(), nil, io.Discard), "try -data")
	require.ErrorContains(t, run(t.Context(), []string{"-data", t.TempDir()}, io.Discard), "tau-retail.jsonl")
}
