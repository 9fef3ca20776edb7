package backend

import "iter"

func each[A, B any](items iter.Seq[A], convert func(A) B) iter.Seq[B] {
	return func(yield func(B) bool) {
		for item := range items {
			if !yield(convert(item)) {
				return
			}
		}
	}
}

func concat[T any](parts ...iter.Seq[T]) iter.Seq[T] {
	return func(yield func(T) bool) {
		for _, part := range parts {
			for item := range part {
				if !yield(item) {
					return
				}
			}
		}
	}
}

func limit[T any](items iter.Seq[T], most int) iter.Seq[T] {
	return func(yield func(T) bool) {
		count := 0
		for item := range items {
			if count++; count > most || !yield(item) {
				return
			}
		}
	}
}

func distinct[T comparable](items iter.Seq[T]) iter.Seq[T] {
	return func(yield func(T) bool) {
		seen := map[T]bool{}
		for item := range items {
			if !seen[item] && !yield(item) {
				return
			}
			seen[item] = true
		}
	}
}
