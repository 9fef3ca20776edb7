package main

import (
	"errors"
	"fmt"
	"slices"
)

type registerClass int

const (
	vectorClass registerClass = iota
	pointerClass
	countClass
)

// A register is virtual until allocate gives it a number.
type register struct {
	class  registerClass
	number int
	live   *span
}

// A span is a range of instructions, both ends included.
type span struct{ first, last int }

// An instruction is rendered only when its registers have their numbers.
type instruction struct {
	registers []*register
	render    func() string
	isMove    bool // from registers[1] to registers[0]
}

type program struct {
	instructions []instruction
	loops        []span // inner loops first
}

// A named operand is a register as one instruction spells it.
type named struct {
	*register
	spell func(number int) string
}

func (n named) String() string { return n.spell(n.number) }

// emit adds an instruction. It must read all its operands before it writes any,
// since its result may take the register of an operand that ends here.
func (p *program) emit(format string, args ...any) {
	var registers []*register
	for _, arg := range args {
		if n, ok := arg.(named); ok {
			registers = append(registers, n.register)
		}
	}
	p.append(func() string { return fmt.Sprintf(format, args...) }, registers...)
}

func (p *program) append(render func() string, registers ...*register) {
	p.instructions = append(p.instructions, instruction{registers: registers, render: render})
}

// markMove lets the last instruction vanish if both its registers become one.
func (p *program) markMove(dst, src *register) {
	last := &p.instructions[len(p.instructions)-1]
	last.registers, last.isMove = []*register{dst, src}, true
}

func (p *program) lines() []string {
	var lines []string
	for _, in := range p.instructions {
		if !in.isMove || in.registers[0].number != in.registers[1].number {
			lines = append(lines, in.render())
		}
	}
	return lines
}

// liveRegisters returns every register, in order of first use, with its span.
func (p *program) liveRegisters() []*register {
	var all []*register
	for i, in := range p.instructions {
		for _, r := range in.registers {
			if r.live == nil {
				r.live = &span{first: i}
				all = append(all, r)
			}
			r.live.last = i
		}
	}
	// What a loop takes from outside is needed again on the next turn.
	for _, loop := range p.loops {
		for _, r := range all {
			if r.live.first < loop.first && r.live.last >= loop.first {
				r.live.last = max(r.live.last, loop.last)
			}
		}
	}
	return all
}

// allocate is a linear scan. Nothing is spilled: a kernel that doesn't fit is an error.
func (p *program) allocate(set *instructionSet) error {
	vectors, scalars := make([]*register, set.vectors), make([]*register, set.scalars)
	for _, r := range p.liveRegisters() {
		holders := scalars
		if r.class == vectorClass {
			holders = vectors
		}
		free := func(holder *register) bool { return holder == nil || holder.live.last <= r.live.first }
		r.number = slices.IndexFunc(holders, free)
		if first := p.instructions[r.live.first]; first.isMove && free(first.registers[1]) {
			r.number = first.registers[1].number
		}
		if r.number < 0 {
			return errors.New("out of registers")
		}
		holders[r.number] = r
	}
	return nil
}
