package eval

import (
	"encoding/xml"
	"fmt"
	"io"
	"strings"
)

type junitSuite struct {
	Name     string      `xml:"name,attr"`
	Tests    int         `xml:"tests,attr"`
	Failures int         `xml:"failures,attr"`
	Skipped  int         `xml:"skipped,attr"`
	Cases    []junitCase `xml:"testcase"`
}

type junitCase struct {
	Name    string        `xml:"name,attr"`
	Class   string        `xml:"classname,attr"`
	File    string        `xml:"file,attr,omitempty"`
	Line    int           `xml:"line,attr,omitempty"`
	Failure *junitMessage `xml:"failure"`
	Skipped *junitMessage `xml:"skipped"`
}

type junitMessage struct {
	Message string `xml:"message,attr"`
}

// WriteJUnit writes a suite for each skill, and one whose only test fails when the run does.
func (r *Report) WriteJUnit(out io.Writer) error {
	var document struct {
		XMLName xml.Name     `xml:"testsuites"`
		Suites  []junitSuite `xml:"testsuite"`
	}
	for _, s := range r.Skills {
		suite := junitSuite{Name: r.Agent + "." + s.Name, Tests: len(s.Cases), Failures: s.Failed, Skipped: s.NotRun}
		for _, c := range s.Cases {
			test := junitCase{Name: c.Name, Class: suite.Name + "." + string(c.Group), File: c.File, Line: c.Line}
			switch c.Outcome {
			case Failed:
				test.Failure = &junitMessage{c.Reason()}
			case NotRun:
				test.Skipped = &junitMessage{c.Reason()}
			}
			suite.Cases = append(suite.Cases, test)
		}
		document.Suites = append(document.Suites, suite)
	}
	verdict := junitSuite{Name: r.Agent, Tests: 1, Cases: []junitCase{{Name: "golden cases and scores", Class: r.Agent}}}
	if len(r.Faults) > 0 {
		verdict.Failures, verdict.Cases[0].Failure = 1, &junitMessage{strings.Join(r.Faults, "; ")}
	}
	document.Suites = append(document.Suites, verdict)
	data, err := xml.MarshalIndent(document, "", "  ")
	if err == nil {
		_, err = fmt.Fprintf(out, "%s%s\n", xml.Header, data)
	}
	return err
}
