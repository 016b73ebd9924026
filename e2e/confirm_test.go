package e2e

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"

	"skillbus/internal/model/modeltest"
	"skillbus/pkg/events"
)

const refundTool = `
tools:
  - name: refund
    parameters: {type: object, properties: {amount: {type: integer}}}
    http: {url: "${TOOLS}/refund"}
    confirm: true
`

// confirmWorld has a model that asks for a refund whenever it is told to, and otherwise reports the tools' results.
func confirmWorld(t *testing.T, settings string) *world {
	w := newWorld(t, setup{agent: files{"refunds": refundTool + settings}, model: obedient})
	w.tool("refund", http.StatusOK, "refunded")
	return w
}

func (w *world) askForRefund() *events.Confirmation {
	w.Helper()
	reply := w.say(`refund {"amount":"30"}`)
	require.Equal(w, events.StatusNeedsConfirmation, reply.Status)
	require.Contains(w, reply.Text, "amount 30")
	require.JSONEq(w, `{"amount":30}`, string(reply.Confirmation.Arguments))
	return reply.Confirmation
}

func approval(c *events.Confirmation, approve bool) events.Turn {
	return events.Turn{Confirm: &events.Confirm{ID: c.ID, Approve: approve}}
}

func TestAnApprovalRunsTheStoredCallOnceAfterARestart(t *testing.T) {
	t.Parallel()
	w := confirmWorld(t, "")
	confirmation := w.askForRefund()
	requireOK(t, w.say("one moment"), "echo")
	w.restart()
	requireError(t, w.ask("bob", approval(confirmation, true)), events.CodeNoConfirmation, "")
	elsewhere := approval(confirmation, true)
	elsewhere.Session = "other"
	requireError(t, w.ask("ann", elsewhere), events.CodeNoConfirmation, "")
	require.Empty(t, w.called("refund"))

	requireOK(t, w.ask("ann", approval(confirmation, true)), "refunded")
	requireError(t, w.ask("ann", approval(confirmation, true)), events.CodeNoConfirmation, "")
	requireOK(t, w.say("yes"), "echo: yes")
	require.Len(t, w.called("refund"), 1)
	require.JSONEq(t, `{"amount":30}`, w.called("refund")[0].Body)
}

func TestPlainAnswers(t *testing.T) {
	t.Parallel()
	w := confirmWorld(t, "")
	runs := 0
	for text, approves := range map[string]bool{
		"yes": true, "Yes, please!": true, "确认": true, "好的。": true, "ＯＫ": true,
		"no": false, "取消": false, "yes, but only 10": false, "yes?": false, "不确认": false, "not ok": false,
	} {
		w.askForRefund()
		if w.say(text); approves {
			runs++
		}
		require.Len(t, w.called("refund"), runs, text)
	}
	w.askForRefund()
	w.say("wait, what was the amount")
	requireOK(t, w.say("yes"), "echo: yes")

	declined := w.askForRefund()
	requireOK(t, w.ask("ann", approval(declined, false)), "haven't done that")
	requireError(t, w.ask("ann", approval(declined, true)), events.CodeNoConfirmation, "")
	require.Len(t, w.called("refund"), runs)
}

func TestAYesSentBeforeTheQuestionDoesNotCount(t *testing.T) {
	t.Parallel()
	w := newWorld(t, setup{agent: files{"refunds": refundTool}, model: obedient, bare: true})
	replies := w.send("ann", `refund {"amount":30}`, "yes")
	w.work("router", "assembler", "executor")
	require.Equal(t, events.StatusNeedsConfirmation, await(t, replies).Status)
	requireOK(t, await(t, replies), "echo: yes")
	require.Empty(t, w.called("refund"))
}

func TestAConfirmationExpires(t *testing.T) {
	t.Parallel()
	w := confirmWorld(t, "limits: {confirmation: 1ns}")
	requireError(t, w.ask("ann", approval(w.askForRefund(), true)), events.CodeNoConfirmation, "expired")
	w.askForRefund()
	requireError(t, w.say("yes"), events.CodeNoConfirmation, "expired")
	require.Empty(t, w.called("refund"))
}

func TestTheModelCannotChangeOrRepeatAnApprovedCall(t *testing.T) {
	t.Parallel()
	w := newWorld(t, setup{agent: files{"refunds": refundTool}, model: script(modeltest.Use("refund", `{"amount":30}`), modeltest.Use("refund", `{"amount":3000}`))})
	w.tool("refund", http.StatusOK, "refunded")
	w.say("refund me")
	reply := w.say("yes")
	require.Equal(t, events.StatusNeedsConfirmation, reply.Status)
	require.JSONEq(t, `{"amount":3000}`, string(reply.Confirmation.Arguments))
	require.Len(t, w.called("refund"), 1)
	require.JSONEq(t, `{"amount":30}`, w.called("refund")[0].Body)
}

func TestEachCallOfOneResponseIsConfirmedInTurn(t *testing.T) {
	t.Parallel()
	w := confirmWorld(t, "")
	w.say(`refund {"amount":1} & refund {"amount":2}`)
	require.JSONEq(t, `{"amount":2}`, string(w.say("yes").Confirmation.Arguments))
	requireOK(t, w.say("yes"), "refunded\nrefunded")
	require.Len(t, w.called("refund"), 2)
}
