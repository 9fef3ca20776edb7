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
	s, err := job.scoring(w, func(done, total int) { report(Progress{Scoring, int64(done), int64(total)}) })
	if err != nil {
		return err
	}
	if job.Against != nil {
		err := guard(w.checkpoint.Path+" or "+job.Against.Path, func() error { return job.scoreOther(ctx, w, s, report) })
		return cmp.Or(job.Against.Changed(), err)
	}
	models, release, err := w.loadSides(ctx, job.Plan, true, job.Images != nil, s.sessions, report)
	if err != nil {
		return err
	}
	defer release()
	return s.report(ctx, models[Original], models[Quantized], report)
}

func (s scoring) report(ctx context.Context, reference, model *llm.Model, report func(Report)) error {
	result, err := s.compare(ctx, reference, model)
	if err == nil {
		report(result)
	}
	return err
}

func (job Eval) scoring(w *Worker, progress func(done, total int)) (scoring, error) {
	switch {
	case job.Images != nil:
		return job.onImages(w, progress), w.checkpoint.SightErr()
	case w.checkpoint.Retrieval() != nil:
		return job.onPassages(w, progress)
	}
	length := llm.ChunkLength
	if job.Against != nil && job.Against.Config != nil {
		length = min(length, job.Against.Config.Context)
	}
	chunks, err := w.chunks(cmp.Or(job.Text, llm.EvalText), length, job.Chunks)
	if err != nil {
		return scoring{}, err
	}
	return job.paired(w, len(chunks[0]), func(ctx context.Context, pair *llm.Pair) (llm.Score, error) {
		return pair.Score(ctx, chunks, func(done int) { progress(done, len(chunks)) })
	}), nil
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
	return scoring{w.projectingBytes(sequences, job.Exact), func(ctx context.Context, reference, model *llm.Model) (_ Report, err error) {
		var outputs [2][][]float32
		var agreed Agreed
		for side, m := range []*llm.Model{reference, model} {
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

// checkComparable refuses two models whose outputs are of different kinds.
func checkComparable(original, other *checkpoint.Checkpoint) error {
	a, b := original.Retrieval(), other.Retrieval()
	switch {
	case a == nil && b == nil:
		return nil
	case a == nil || b == nil || a.Ranks() != b.Ranks() || original.Config.Tower.Outputs() != other.Config.Tower.Outputs():
		return fmt.Errorf("the models cannot be compared: %s gives another kind of output than %s", other.Path, original.Path)
	case other.Config.Context < original.Config.LongestText():
		return errors.New("the models cannot be compared: the second reads shorter texts")
	}
	return nil
}

// scoreOther scores another checkpoint, as it is stored.
func (job Eval) scoreOther(ctx context.Context, w *Worker, s scoring, report func(Report)) error {
	other := New(job.Against, w.device, w.host, w.threads)
	defer other.Close()
	stored, errStored := w.storedVersion(job.Images != nil)
	scored, errScored := other.storedVersion(job.Images != nil)
	if err := cmp.Or(errStored, errScored); err != nil {
		return err
	}
	if err := cmp.Or(checkComparable(w.checkpoint, job.Against), w.checkMemory(w.heldBytes(stored)+other.heldBytes(scored), s.sessions, runningShare)); err != nil {
		return err
	}
	references, releaseReference, err := w.load(ctx, report, stored)
	if err != nil {
		return err
	}
	defer releaseReference()
	models, release, err := other.load(ctx, report, scored)
	if err != nil {
		return err
	}
	defer release()
	return s.report(ctx, references[0], models[0], report)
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
