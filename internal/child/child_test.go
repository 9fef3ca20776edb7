package child

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"
)

var shout = Job[string, string]{Name: "shout", Limit: time.Minute, Work: func(word string) (string, error) {
	switch word {
	case "fail":
		return "", errors.New("no such word")
	case "panic":
		panic("out of breath")
	case "exit":
		os.Exit(0)
	case "hang":
		time.Sleep(time.Hour)
	}
	fmt.Println("noise from a library")
	return strings.ToUpper(word), nil
}}

func init() { shout.Serve() }

func TestResultComesBack(t *testing.T) {
	if got, err := shout.Run("a\nb"); got != "A\nB" || err != nil {
		t.Fatalf("got %q, %v", got, err)
	}
}

func TestFailuresBecomeErrors(t *testing.T) {
	for word, want := range map[string]string{
		"fail": "no such word", "panic": "out of breath", "exit": "without an answer", "hang": "more than 50ms",
	} {
		job := shout
		if word == "hang" {
			job.Limit = 50 * time.Millisecond
		}
		if _, err := job.Run(word); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", word, err, want)
		}
	}
}
