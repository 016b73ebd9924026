// Package phrase holds the few sentences that the runtime itself says to customers, in English and Chinese, and tells
// which language a turn is in.
package phrase

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/language"
	"golang.org/x/text/width"

	"skillbus/pkg/events"
)

// Phrase is one sentence in both languages.
type Phrase struct{ en, zh string }

// In fills the phrase in a language. Any language but Chinese gets English.
func (p Phrase) In(language string, args ...any) string {
	if language == "zh" {
		return fmt.Sprintf(p.zh, args...)
	}
	return fmt.Sprintf(p.en, args...)
}

// What the runtime says when an agent's files give no text of their own.
var (
	Handoff    = Phrase{"I'm passing this to a colleague, who will take it from here.", "我已为您转接人工客服，请稍候。"}
	Held       = Phrase{"A colleague has this conversation, and will answer you here.", "人工客服正在处理，稍后会在这里回复您。"}
	Unknown    = Phrase{"I couldn't confirm whether that went through, so please don't repeat it. A colleague will check.", "暂时无法确认该操作是否成功，请勿重复提交，人工客服会为您核实。"}
	Done       = Phrase{"Your request was carried out (%s), but I couldn't finish my answer. There is no need to repeat it.", "您的请求已办理（%s），但我未能完成回复，无需重复提交。"}
	Confirm    = Phrase{"Please confirm: %s. Reply \"yes\" to go ahead, or \"no\" to leave it.", "请确认：%s。回复“确认”继续，或回复“取消”。"}
	Declined   = Phrase{"All right, I haven't done that.", "好的，已取消，未执行该操作。"}
	OutOfScope = Phrase{"Sorry, that isn't something I can help with. What else can I do for you?", "抱歉，这个问题我无法处理。还有什么可以帮您？"}
	Stale      = Phrase{"(This is what I saw a few minutes ago; the system can't be reached just now.)", "（系统暂时无法访问，以上是几分钟前查到的信息。）"}
	NotFound   = Phrase{"I couldn't find that. Please check the details and ask again.", "没有查到相关记录，请核对信息后再试。"}
	Refused    = Phrase{"Sorry, that couldn't be done with these details.", "抱歉，根据目前的信息无法办理。"}
	Unclear    = Phrase{"Could you tell me a little more about what you need?", "可以再具体说说您需要什么帮助吗？"}
	Ask        = Phrase{"Please tell me the %s.", "请提供%s。"}

	failed  = Phrase{"Sorry, something went wrong on our side. Please try again in a moment.", "抱歉，系统出了点问题，请稍后再试。"}
	unread  = Phrase{"Sorry, I couldn't read that message. Please send it again.", "抱歉，无法读取这条消息，请重新发送。"}
	byError = map[events.Code]Phrase{
		events.CodeBadJSON:        unread,
		events.CodeInvalidTurn:    unread,
		events.CodeTooLarge:       {"That message is too long for me. Please send a shorter one.", "消息太长了，请缩短后再发送。"},
		events.CodeBacklog:        {"Too many messages came at once, so I skipped this one. Please wait for my answers.", "消息太多，这一条未处理，请等待回复后再发送。"},
		events.CodeExpired:        {"Sorry, this message reached me too late. Please send it again if you still need help.", "抱歉，这条消息已过期，如仍需帮助请重新发送。"},
		events.CodeSpendingCap:    {"Sorry, I can't answer that just now. Please try again later.", "抱歉，暂时无法回答，请稍后再试。"},
		events.CodeRestored:       {"Sorry, we had an outage, and I can't tell whether this was done. Please check before you ask again.", "抱歉，系统曾中断，无法确认该请求是否已办理，请先核实再重新提出。"},
		events.CodeRetryRefused:   {"Sorry, I couldn't take up your earlier message again. Please tell me if you still need help.", "抱歉，未能重新处理您之前的消息，如仍需帮助请告诉我。"},
		events.CodeNoModel:        {"I need a language model to answer that, and none is set up.", "回答这个问题需要语言模型，但目前尚未配置。"},
		events.CodeToolFailed:     {"Sorry, I can't reach the system that I need just now. Please try again later.", "抱歉，相关系统暂时无法访问，请稍后再试。"},
		events.CodeCallLimit:      {"Sorry, that was too much to do at once. Please ask for one thing at a time.", "抱歉，一次要处理的事项太多，请分开告诉我。"},
		events.CodeNoConfirmation: {"That confirmation is no longer open, and nothing more was done. Please ask again if you still want it.", "该确认已失效，未再执行任何操作。如仍需办理请重新提出。"},
	}
)

// ForError returns what to tell a customer about an error.
func ForError(code events.Code) Phrase {
	if phrase, ok := byError[code]; ok {
		return phrase
	}
	return failed
}

// Language returns the base language of a turn: its locale's, or else its script's. Text such as "1001" or "OK" says
// nothing of its language, and keeps the earlier one.
func Language(turn *events.Turn, earlier string) string {
	if tag, err := language.Parse(turn.Meta("locale")); err == nil {
		base, _ := tag.Base()
		return base.String()
	}
	han, words := 0, 0
	for _, r := range turn.Text {
		if unicode.Is(unicode.Han, r) {
			han++
		}
	}
	for word := range strings.FieldsSeq(turn.Text) {
		if !strings.ContainsFunc(word, func(r rune) bool { return unicode.IsDigit(r) || r == '@' || unicode.Is(unicode.Han, r) }) {
			words++
		}
	}
	switch {
	case han > 0 && han >= words:
		return "zh"
	case words > 1 || earlier == "":
		return "en"
	}
	return earlier
}

var (
	yes    = strings.Fields("yes y yeah yep ok okay sure confirm confirmed iconfirm goahead proceed doit 确认 確認 确定 確定 我确认 是 是的 对 对的 好 好的 可以 同意 没问题")
	no     = strings.Fields("no n nope cancel dont stop nevermind 取消 不 不要 不用 不要了 不用了 算了 否")
	polite = strings.Fields("please thanks thankyou 谢谢 吧")
)

// Answer reports whether text is a plain yes or a plain no. Anything more, such as "yes, but" or "yes?", is neither.
func Answer(text string) (approve, plain bool) {
	const longest = 64
	if text = strings.ToLower(width.Fold.String(text)); len(text) > longest || strings.Contains(text, "?") {
		return false, false
	}
	letters := strings.Map(func(r rune) rune {
		if unicode.IsSpace(r) || strings.ContainsRune(".,!'’\"“”。、~", r) {
			return -1
		}
		return r
	}, text)
	approve = spelledFrom(letters, yes, false)
	return approve, approve || spelledFrom(letters, no, false)
}

// spelledFrom reports whether text is made of the words and of polite ones, with at least one of the words.
func spelledFrom(text string, words []string, found bool) bool {
	if text == "" {
		return found
	}
	for i, word := range slices.Concat(words, polite) {
		if rest, ok := strings.CutPrefix(text, word); ok && spelledFrom(rest, words, found || i < len(words)) {
			return true
		}
	}
	return false
}
