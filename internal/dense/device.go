package dense

// A Device does the algebra whose cost outgrows a matrix's size. It fails if the work is to stop.
type Device interface {
	// AddGram adds xᵀ·x to a padded symmetric matrix, where x is m.Cols columns of the
	// rows from a multiple of Edge on.
	AddGram(m Matrix, rows []Packed, first int) error
	// InvertRoot takes the upper triangle of H = L·Lᵀ, of whole edges and with zeros below it,
	// and leaves L⁻¹ in the lower. It may fail with ErrIndefinite.
	InvertRoot(m Matrix) error
}

// A Team shares count pieces of work among threads, and fails if the work is to stop. It is the CPU's Device.
type Team func(count int, do func(i int)) error

// Alone is the team of the calling thread.
var Alone Team = func(count int, do func(i int)) error {
	for i := range count {
		do(i)
	}
	return nil
}
