package cli

import (
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"skillbus/internal/replay"
)

// filterFlags choose among recorded turns.
func filterFlags(flags *pflag.FlagSet, f *replay.Filter) {
	flags.StringVar(&f.Agent, "agent", "", "whose turns to read (default: the folder's agent)")
	flags.StringVar(&f.User, "user", "", "only this user's turns")
	flags.StringVar(&f.Session, "session", "", "only this session's turns")
	flags.StringSliceVar(&f.Skills, "skill", nil, "only the turns that went to these skills")
	flags.StringArrayVar(&f.IDs, "turn", nil, "only the turn of this `ID`; may be repeated")
	flags.Func("since", "only turns from this `TIME` on: an age such as 2h or 7d, a date, or RFC 3339", func(text string) (err error) {
		f.Since, err = parseMoment(text, time.Now())
		return err
	})
	flags.Func("until", "only turns before this `TIME`", func(text string) (err error) {
		f.Until, err = parseMoment(text, time.Now())
		return err
	})
	flags.Func("sample", "only `N` turns, or a share such as 5%; the same ones each time", func(text string) (err error) {
		f.Count, f.Share, err = parseSample(text)
		return err
	})
}

// parseMoment reads an age or a time. One with no zone is in this machine's.
func parseMoment(text string, now time.Time) (time.Time, error) {
	text = strings.ToUpper(strings.TrimSpace(text))
	if age, err := time.ParseDuration(strings.ToLower(text)); err == nil && age >= 0 {
		return now.Add(-age), nil
	}
	if days, err := strconv.ParseUint(strings.TrimSuffix(text, "D"), 10, 16); err == nil && strings.HasSuffix(text, "D") {
		return now.AddDate(0, 0, -int(days)), nil
	}
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateOnly} {
		if moment, err := time.ParseInLocation(layout, strings.Replace(text, " ", "T", 1), time.Local); err == nil {
			return moment, nil
		}
	}
	return time.Time{}, errors.New("give an age such as 2h or 7d, a date such as 2026-03-02, or a time such as 2026-03-02T09:30:00Z")
}

func parseSample(text string) (count int, share float64, err error) {
	if count, err = strconv.Atoi(text); err == nil && count > 0 {
		return count, 0, nil
	}
	number, percent := strings.CutSuffix(text, "%")
	if share, err = strconv.ParseFloat(number, 64); percent {
		share /= 100
	}
	if err != nil || !(share > 0 && share <= 1) {
		return 0, 0, errors.New("give a number of turns such as 200, or a share such as 5% or 0.05")
	}
	return 0, share, nil
}
