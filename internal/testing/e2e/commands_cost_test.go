package e2e

import "strconv"

func init() {
	// sent TABLE N demands that the server has sent at most so many of a table's rows and changes since sim.reset_counters.
	scriptCommands["sent"] = func(s script, args []string) {
		most, err := strconv.ParseInt(args[1], 10, 64)
		s.ts.Check(err)
		var statements, selects, rows, armed int64
		s.ts.Check(s.db.DB.QueryRowContext(s.t.Context(), "EXEC sim.counters @table = @p1", args[0]).Scan(&statements, &selects, &rows, &armed))
		if rows > most {
			s.ts.Fatalf("the server has sent %d rows of %s", rows, args[0])
		}
	}
}
