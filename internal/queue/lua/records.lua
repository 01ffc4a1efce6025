-- Reads the records of some of a family's members.
--
-- In:  family, count, and either names or first (the index of the first child)
-- Out: exists
--      The entries are the records of as many of the members as fit.
-- include: records
local family = load_family(args.family)
read_records(family, args.count, args.names, args.first)
return reply({exists = family.phase ~= nil}, records)
