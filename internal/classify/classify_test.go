package classify_test

import (
	"math"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"

	"skillbus/internal/classify"
)

func shop() []classify.Class {
	return []classify.Class{
		{Name: "refund", Description: "Refunds and returns.", Triggers: []string{
			"I want a refund", "give me my money back", "how do I return this item", "我要退款", "怎么申请退货",
		}, NotTriggers: []string{"how do I file my tax return", "我要退税"}},
		{Name: "tracking", Description: "Tells where an order is.", Triggers: []string{
			"where is my order 1001", "track my parcel", "when will the package arrive", "我的快递到哪了", "查一下物流",
		}},
		{Name: "account", Description: "Sign-in help.", Triggers: []string{
			"I forgot my password", "reset my password", "cannot log in", "忘记密码了", "登录不上",
		}},
	}
}

func TestRoutesRewordings(t *testing.T) {
	m := classify.Train(shop())
	for text, want := range map[string]string{
		"can I get a refund please":     "refund",
		"these shoes need returning":    "refund",
		"has my package arrived":        "tracking",
		"where is order 77812":          "tracking",
		"my pasword is not working":     "account",
		"这件衣服想退货":                       "refund",
		"帮我看看快递":                        "tracking",
		"密码不记得了":                        "account",
		"帮我reset一下password":             "account",
		"Hello, it's Ann. Refund, now!": "refund",
	} {
		if r := m.Rank(text, nil, 3); r.Candidates[0].Name != want || r.Foreign {
			t.Errorf("%q: got %+v, want %s", text, r, want)
		}
	}
}

func TestOtherLanguages(t *testing.T) {
	m := classify.Train([]classify.Class{
		{Name: "a", Triggers: []string{"отменить заказ", "Bestellung stornieren", "注文をキャンセル", "주문 취소", "ยกเลิกคำสั่งซื้อ", "ऑर्डर रद्द करें"}},
		{Name: "b", Triggers: []string{"сменить пароль", "Passwort ändern", "パスワードを変更", "비밀번호 변경", "เปลี่ยนรหัสผ่าน", "पासवर्ड बदलें"}},
	})
	for want, texts := range map[string][]string{
		"a": {"ОТМЕНА заказа", "bitte eine Stornierung", "ｷｬﾝｾﾙしたい", "취소해 주세요", "ขอยกเลิก", "रद्द करना है"},
		"b": {"забыл пароль", "Passwortänderung", "パスワード忘れた", "비밀번호를 잊었어요", "ลืมรหัสผ่าน", "पासवर्ड भूल गया"},
	} {
		for _, text := range texts {
			if r := m.Rank(text, nil, 1); r.Candidates[0].Name != want || r.Foreign {
				t.Errorf("%q: got %+v, want %s", text, r, want)
			}
		}
	}
}

func TestATriggerIsSure(t *testing.T) {
	classes := append(shop(), classify.Class{Name: "misc", Triggers: []string{"yes", "?", "👍", "café", "404"}})
	m := classify.Train(classes)
	want := map[string]string{"ＴＲＡＣＫ　Ｍｙ　parcel！": "tracking", "我要退款。": "refund", "CAFE": "misc", "？": "misc"}
	for _, c := range classes {
		for _, text := range c.Triggers {
			want[text] = c.Name
		}
	}
	for text, name := range want {
		if r := m.Rank(text, nil, 2); !r.Sure || r.Foreign || r.Candidates[0].Name != name {
			t.Errorf("%q: got %+v, want sure of %s", text, r, name)
		}
	}
}

func TestASharedTriggerIsNotSure(t *testing.T) {
	classes := shop()
	classes[1].Triggers = append(classes[1].Triggers, "help me")
	classes[2].Triggers = append(classes[2].Triggers, "Help me!")
	r := classify.Train(classes).Rank("help me", nil, 2)
	if r.Sure || r.Foreign || r.Candidates[0].Index != 1 || r.Candidates[1].Index != 2 {
		t.Errorf("got %+v", r)
	}
}

func TestNotTriggers(t *testing.T) {
	all, alone := classify.Train(shop()), classify.Train(shop()[:1])
	for _, text := range []string{"how do I file my tax return", "How can I file a tax return?", "file tax return", "我要退税", "我想要退税"} {
		r := all.Rank(text, nil, 3)
		if r.Sure || slices.ContainsFunc(r.Candidates, func(c classify.Candidate) bool { return c.Name == "refund" }) {
			t.Errorf("%q: got %+v", text, r)
		}
		if r := alone.Rank(text, nil, 3); !r.Foreign || r.Sure || len(r.Candidates) != 1 || r.Candidates[0].Probability != 0 {
			t.Errorf("%q, one class: got %+v", text, r)
		}
	}
	for _, text := range []string{"how do I return my item", "我想要退款"} {
		if r := all.Rank(text, nil, 1); r.Candidates[0].Name != "refund" {
			t.Errorf("%q is nearer a trigger: got %+v", text, r)
		}
	}
}

func TestForeign(t *testing.T) {
	for _, classes := range [][]classify.Class{shop(), shop()[1:2]} {
		m := classify.Train(classes)
		for _, text := range []string{
			"", " ", "!!!", "\xff\xfe", "1001", "yes", "好的", "qwzx vbnk", "where is the Eiffel Tower", "I want a pizza", "今天天气怎么样",
		} {
			if r := m.Rank(text, nil, 3); !r.Foreign || r.Sure || len(r.Candidates) == 0 {
				t.Errorf("%d classes, %q: got %+v", len(classes), text, r)
			}
		}
	}
}

func TestOneClass(t *testing.T) {
	if r := classify.Train(shop()[2:]).Rank("please reset the password", nil, 3); !r.Sure {
		t.Errorf("got %+v", r)
	}
}

func TestTwoTopicsAreNotSure(t *testing.T) {
	if r := classify.Train(shop()).Rank("password refund", nil, 3); r.Sure || r.Foreign {
		t.Errorf("got %+v", r)
	}
}

func TestDescriptionsAlone(t *testing.T) {
	m := classify.Train(append(shop(),
		classify.Class{Name: "pdf", Description: "Extracts text and tables from PDF files. Use it to merge, split or sign documents, or to fill in forms."},
		classify.Class{Name: "weather", Description: "查询城市的天气预报，包括气温和降雨。"},
	))
	for text, want := range map[string]string{"merge these two documents": "pdf", "I want to fill in a form": "pdf", "明天北京天气如何": "weather"} {
		if r := m.Rank(text, nil, 1); r.Candidates[0].Name != want || r.Foreign {
			t.Errorf("%q: got %+v, want %s", text, r, want)
		}
	}
}

func TestCandidates(t *testing.T) {
	m := classify.Train(shop())
	all := m.Rank("refund my order", nil, math.MaxInt).Candidates
	total := 0.0
	for i, c := range all {
		total += c.Probability
		if c.Name != shop()[c.Index].Name || i > 0 && c.Probability > all[i-1].Probability {
			t.Errorf("candidate %d of %+v", i, all)
		}
	}
	if len(all) != 3 || total <= 0 || total > 1 {
		t.Errorf("got %+v", all)
	}
	for k, want := range map[int]int{-1: 1, 0: 1, 2: 2} {
		if got := m.Rank("refund my order", nil, k).Candidates; !slices.Equal(got, all[:want]) {
			t.Errorf("k=%d: got %+v", k, got)
		}
	}
}

func TestNothingToLearnFrom(t *testing.T) {
	if r := classify.Train(nil).Rank("hello", nil, 3); !r.Foreign || len(r.Candidates) != 0 {
		t.Errorf("no classes: got %+v", r)
	}
	if r := classify.Train(make([]classify.Class, 2)).Rank("hello", nil, 3); !r.Foreign || len(r.Candidates) != 2 {
		t.Errorf("empty classes: got %+v", r)
	}
}

func TestLongText(t *testing.T) {
	m := classify.Train(shop())
	padding := strings.Repeat("lorem ipsum 春眠 ", 4000)
	for _, text := range []string{"I forgot my password. " + padding, padding + "I forgot my password"} {
		if r := m.Rank(text, nil, 1); r.Candidates[0].Name != "account" || r.Foreign {
			t.Errorf("got %+v", r)
		}
	}
}

func TestDeterministicAndConcurrent(t *testing.T) {
	want := classify.Train(shop()).Rank("return my parcel", nil, 3)
	m := classify.Train(shop())
	var wg sync.WaitGroup
	for range 8 {
		wg.Go(func() {
			if got := m.Rank("return my parcel", nil, 3); !reflect.DeepEqual(got, want) {
				t.Errorf("got %+v, want %+v", got, want)
			}
		})
	}
	wg.Wait()
}

func TestConfusable(t *testing.T) {
	if pairs := classify.Train(shop()).Confusable(); len(pairs) != 0 {
		t.Errorf("distinct classes: got %+v", pairs)
	}
	twin := classify.Class{Name: "returns", Triggers: []string{"I need a refund", "I want my money back", "return an item", "申请退款"}}
	if pairs := classify.Train(append(shop(), twin)).Confusable(); len(pairs) != 1 || pairs[0].A != 0 || pairs[0].B != 3 {
		t.Errorf("got %+v", pairs)
	}
}

func FuzzRank(f *testing.F) {
	f.Add("refund me", "不要", "Refund")
	f.Add("?", "\u0301", "\xff")
	f.Fuzz(func(t *testing.T, trigger, notTrigger, text string) {
		class := classify.Class{Description: text, Triggers: []string{trigger, text}, NotTriggers: []string{notTrigger}}
		r := classify.Train(append(shop(), class)).Rank(text, nil, 2)
		if p := r.Candidates[0].Probability; math.IsNaN(p) || p < 0 || p > 1 || r.Sure && r.Foreign {
			t.Errorf("got %+v", r)
		}
	})
}
