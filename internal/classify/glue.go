package classify

import (
	"strings"
	"unicode"
)

// glueWords hold an English or Chinese sentence together and name no topic. A few triggers are
// too few to learn that from. Other languages get by on the weighting by class frequency.
var glueWords = func() map[string]bool {
	set := map[string]bool{}
	for _, word := range strings.Fields(`
		a an the this that these those some any it its i im ive id me my we us our you your
		he she his her they them their there is am are was were be been do does did have has had
		can could will would should may to of for in on at by with from about as and or but if so
		what whats which how who when where wheres why just please want need like
		yes yeah no ok okay hi hello hey thanks thank lot
		的 了 吗 呢 吧 啊 呀 嗯 哦 我 你 您 他 她 它 们 这 那 是 在 有 和 请 帮 给 把
		一 个 下 想 要 能 可 以 什 么 怎 样 好 谢`) {
		set[word] = true
	}
	return set
}()

// isGlue reports whether a token says nothing of the topic by itself.
func (t token) isGlue() bool { return glueWords[t.text] || t.isNumber() }

func (t token) isNumber() bool { return strings.TrimFunc(t.text, unicode.IsDigit) == "" }
