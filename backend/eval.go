package backend

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"gqtui/internal/llm"
	"gqtui/internal/vision"
	"gqtui/ioformats/checkpoint"
)

// ChunkLength is the usual context of an Eval.
const ChunkLength = llm.ChunkLength

// A scoring is what an Eval compares two models on.
type scoring struct {
	sessions int64 // the memory that it takes
	compare  func(ctx context.Context, reference, model *llm.Model) (Report, error)
}

func (job Eval) run(ctx context.Context, w *Worker, report func(Report)) error {
	defer w.turns.enter(foreground)()
	if err := w.checkpoint.Runnable(); err != nil {
		return err
	}
	scored := 0
	s, err := job.scoring(w, func(done, total int) {
		report(Progress{Scoring, int64(scored*total + done), int64(max(len(job.Against), 1) * total)})
	})
	others := job.Against
	if len(others) == 0 {
		others = []*checkpoint.Checkpoint{nil} // the plan
	}
	for ; err == nil && scored < len(others); scored++ {
		err = w.withSides(ctx, sides{job.Plan, others[scored], true, job.Images != nil, s.sessions}, report, func(models []*llm.Model) error {
			result, err := s.compare(ctx, models[Original], models[Quantized])
			if err == nil {
				report(result)
			}
			return err
		})
	}
	return err
}

// check finds what is wrong with the text or the other models, ahead of long work.
func (job Eval) check(w *Worker) error {
	_, err := job.scoring(w, nil)
	return err
}

func (job Eval) scoring(w *Worker, progress func(done, total int)) (scoring, error) {
	length := cmp.Or(job.Context, ChunkLength)
	for _, c := range append([]*checkpoint.Checkpoint{w.checkpoint}, job.Against...) {
		if err := CheckComparable(w.checkpoint, c); err != nil {
			return scoring{}, err
		}
		if length = min(length, c.Config.Context); length < job.Context {
			return scoring{}, fmt.Errorf("%s reads at most %d tokens; give a --context within that", c.Path, length)
		}
	}
	switch {
	case job.Images != nil:
		return job.onImages(w, progress), w.checkpoint.SightErr()
	case w.checkpoint.Retrieval() != nil:
		return job.onPassages(w, progress)
	}
	chunks, err := w.chunks(cmp.Or(job.Text, llm.EvalText), length, job.Chunks)
	if err != nil {
		return scoring{}, err
	}
	if len(chunks[0]) < job.Context {
		return scoring{}, fmt.Errorf("the text has %d tokens, under the context of %d; give a longer one with --text", len(chunks[0]), job.Context)
	}
	var kept *llm.Kept
	s := job.paired(w, len(chunks[0]), func(ctx context.Context, pair *llm.Pair) (llm.Score, error) {
		pair.Kept = kept
		return pair.Score(ctx, chunks, func(done int) { progress(done, len(chunks)) })
	})
	if len(job.Against) > 1 {
		kept = new(llm.Kept)
		s.sessions += 4 * int64(len(chunks)*length/2) * int64(w.checkpoint.Config.Hidden)
	}
	return s, nil
}

func (job Eval) paired(w *Worker, length int, score func(context.Context, *llm.Pair) (llm.Score, error)) scoring {
	return scoring{2 * w.sessionBytes(length, length, job.Exact), func(ctx context.Context, reference, model *llm.Model) (Report, error) {
		pair, err := llm.NewPair(w.device, reference, model, job.Exact, length)
		if err != nil {
			return nil, err
		}
		defer pair.Close()
		result, err := score(ctx, pair)
		return Scored{result, pair.Activations()}, err
	}}
}

// onImages scores what the original says of each image.
func (job Eval) onImages(w *Worker, progress func(done, total int)) scoring {
	images := job.Images[:min(len(job.Images), cmp.Or(job.Chunks, len(job.Images)))]
	return job.paired(w, 2*vision.MostTokens, func(ctx context.Context, pair *llm.Pair) (llm.Score, error) {
		return pair.ScoreAnswers(ctx, len(images), func(i int) (llm.Request, error) {
			progress(i, len(images))
			view, err := vision.Look(w.checkpoint, images[i], true)
			if err != nil {
				return llm.Request{}, err
			}
			return view.Describe()
		})
	})
}

func (job Eval) onPassages(w *Worker, progress func(done, total int)) (scoring, error) {
	sequences, err := w.trials(cmp.Or(job.Text, llm.EvalText), llm.ChunkLength, job.Chunks)
	if err != nil {
		return scoring{}, err
	}
	var outputs [2][][]float32
	return scoring{w.projectingBytes(sequences, job.Exact), func(ctx context.Context, reference, model *llm.Model) (_ Report, err error) {
		var agreed Agreed
		for side, m := range []*llm.Model{reference, model} {
			if side == 0 && outputs[0] != nil {
				continue
			}
			outputs[side], agreed.Activations, err = m.Project(ctx, w.device, job.Exact, sequences, func(done int) {
				progress(side*len(sequences)+done, 2*len(sequences))
			})
			if err != nil {
				return nil, err
			}
		}
		agreed.Agreement = llm.Agree(w.checkpoint.Retrieval(), outputs[0], outputs[1])
		return agreed, nil
	}}, nil
}

// CheckComparable refuses two models whose outputs are of different kinds.
func CheckComparable(original, other *checkpoint.Checkpoint) error {
	a, b := original.Retrieval(), other.Retrieval()
	switch {
	case original.Runnable() != nil, other.Runnable() != nil:
		return cmp.Or(original.Runnable(), other.Runnable())
	case a == nil && b == nil && original.Config.Vocab != other.Config.Vocab:
		return fmt.Errorf("the models cannot be compared: the vocabulary of %s has %d tokens, and not %d", other.Path, other.Config.Vocab, original.Config.Vocab)
	case a == nil && b == nil:
		return nil
	case a == nil || b == nil || a.Ranks() != b.Ranks() || original.Config.Tower.Outputs() != other.Config.Tower.Outputs():
		return fmt.Errorf("the models cannot be compared: %s gives another kind of output than %s", other.Path, original.Path)
	case other.Config.Context < original.Config.LongestText():
		return errors.New("the models cannot be compared: the second reads shorter texts")
	}
	return nil
}

// chunks cuts a text into runs of tokens that the model's context holds. A count of 0 takes all.
func (w *Worker) chunks(text string, length, count int) ([][]int32, error) {
	vocabulary, err := w.checkpoint.Tokenizer()
	if err != nil {
		return nil, err
	}
	length = min(length, w.checkpoint.Config.Context)
	// Read only as much of a long text as gives a chunk to spare, in which its cut is lost.
	const usualTokenBytes = 8
	end := len(text)
	if count > 0 && count < len(text) {
		end = min((count+1)*length*usualTokenBytes, end)
	}
	tokens, err := vocabulary.Encode(text[:end])
	if err == nil && end < len(text) && len(tokens) < (count+1)*length {
		tokens, err = vocabulary.Encode(text)
	}
	if err != nil {
		return nil, fmt.Errorf("reading the text: %w", err)
	}
	bos, added := vocabulary.BOS()
	if !added {
		bos = llm.NoBOS
	}
	chunks, err := llm.Chunks(tokens, length, bos)
	if count > 0 && count < len(chunks) {
		chunks = chunks[:count]
	}
	return chunks, err
}
