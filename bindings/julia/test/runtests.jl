# `make test-julia` runs this, with OURO_SAMPLES set to a folder that tests/hosts/samples.py wrote.
using Ouroboros
using Ouroboros: Filter, Index, Model, Slot
using TOML
using Test

const SAMPLES = abspath(ENV["OURO_SAMPLES"])
sample(name) = joinpath(SAMPLES, name * ".ouro")
kept(name) = joinpath(@__DIR__, "../../../tests/compatibility", name * ".ouro")
const EXPECTED = TOML.parsefile(joinpath(SAMPLES, "expected.toml"))
matrix(T, key) = T.(stack(EXPECTED[key]))
const X, FIRST, SECOND = (matrix(Float32, key) for key in ("rows", "first", "second"))

function refusal(call)
    try
        call()
    catch error
        error isa Ouroboros.Error && return error
        rethrow()
    end
    return Ouroboros.Error(:none, "", nothing)
end
reason(call) = refusal(call).reason

@testset "Ouroboros" begin
    @testset "the types match ouroboros.h" begin
        header = read(joinpath(@__DIR__, "../../../runtime/cpp/include/ouroboros.h"), String)
        header = replace(header, r"/\*.*?\*/"s => "")
        statuses = [Symbol(lowercase(m[1])) => parse(Int, m[2])
                    for m in eachmatch(r"OURO_ERROR_(\w+) = (\d+)", header)]
        @test sort(statuses; by=last) == [name => i for (i, name) in enumerate(Ouroboros.REASONS)]
        types = Dict("size_t" => Csize_t, "const char*" => Cstring, "uint64_t" => UInt64,
                     "uint32_t" => UInt32)
        body = match(r"struct ouro_options {(.*?)}"s, header)[1]
        fields = [Symbol(m[2]) => types[m[1]] for m in eachmatch(r"(\w[\w *]*) (\w+);", body)]
        @test fields == collect(fieldnames(Ouroboros.Options) .=> fieldtypes(Ouroboros.Options))
        @test occursin("char message[$(Ouroboros.MESSAGE_BYTES)];", header)
    end

    @testset "$kind takes categories, missing values and doubles" for kind in (Model, Slot)
        holder, day = kind(sample("table")), 1704067500
        @test holder.needs_double && holder.categories[1][1:2] == ["own", "rent"]
        @test infer(holder, ["rent", missing, 3, day]) == matrix(Float32, "table")[:, 1]
        @test infer(holder, [1, NaN, 3, day]) == matrix(Float32, "table")[:, 1]
        @test reason(() -> infer(holder, ["boat", 0, 3, day])) == :domain
        lenient = kind(sample("table"); unknown_as_missing=true)
        @test infer(lenient, ["boat", 0, 3, day]) == infer(holder, [missing, 0, 3, day])
    end

    @testset "$kind answers with the bits of the Python package" for kind in (Model, Slot)
        for source in (sample("first"), read(sample("first")))
            holder = kind(source)
            @test (holder.inputs, holder.outputs) == (["load", "depth", "größe"], ["µs", "cost"])
            @test holder.arithmetic == "float32"
            @test infer(holder, X) == FIRST
            @test infer(holder, Float64.(X[:, 3])) == FIRST[:, 3]
            @test infer(holder, view(X, :, 1:2:9)) == FIRST[:, 1:2:9]
            @test size(infer(holder, X[:, 1:0])) == (2, 0)
        end
    end

    @testset "infer! allocates nothing" for kind in (Model, Slot)
        allocated(y, holder, x) = @allocated infer!(y, holder, x)
        holder, x, y = kind(sample("first")), X[:, 1], zeros(Float32, 2)
        allocated(y, holder, x)
        @test allocated(y, holder, x) == 0
        @test y == FIRST[:, 1]
    end

    @testset "$kind refuses bad bundles and options" for kind in (Model, Slot)
        @test occursin("missing.ouro", refusal(() -> kind(sample("missing"))).message)
        @test reason(() -> kind(UInt8[])) == :format
        @test reason(() -> kind(sample("damaged"))) == :digest
        @test reason(() -> kind(sample("real"))) == :arithmetic
        @test kind(sample("real"); allow_real=true).arithmetic == "real"
        require = Model(sample("first")).spec_text
        @test reason(() -> kind(sample("weaker"); require)) == :requirement
        @test reason(() -> kind(sample("first"); work_limit=1)) == :limit
        @test reason(() -> kind(sample("first"); max_bytes=100)) == :limit
        @test reason(() -> kind(sample("first"); kernel="abacus")) == :argument
        @test reason(() -> kind(sample("first"); backend="abacus")) == :argument
        @test infer(kind(sample("first"); require, kernel="scalar", threads=2), X) == FIRST
        @test_throws ArgumentError kind(sample("first") * "\0x")
        @test_throws ArgumentError kind(sample("first"); require=require * "\0x")
        @test_throws MethodError kind(sample("first"); required=require)
    end

    @testset "$kind refuses bad rows and buffers" for kind in (Model, Slot)
        holder = kind(sample("first"))
        @test reason(() -> infer(holder, [2, 0, 0])) == :domain
        @test reason(() -> infer(holder, [NaN, 0, 0])) == :nan
        @test reason(() -> infer(holder, [0, 0.5, 0])) == :fraction
        error = refusal(() -> infer(holder, [X[:, 1:4] [2, 0, 0]]))
        @test error.column == 5
        @test occursin("column 5: an input is outside", sprint(showerror, error))
        @test infer(kind(sample("first"); clamp=true), [2, 0, 0]) == infer(holder, [1, 0, 0])
        @test_throws DimensionMismatch infer(holder, [0, 0])
        @test_throws DimensionMismatch infer(holder, permutedims(X))
        @test_throws DimensionMismatch infer!(zeros(Float32, 2), holder, X)
        finalize(holder)
        @test reason(() -> infer(holder, X)) == :argument
    end

    @testset "integers" begin
        model = Model(sample("int"))
        @test (model.arithmetic, model.input_bits, model.output_bits) == ("int", [0, 4], 3)
        @test infer_int(model, matrix(Int64, "int_rows")) == matrix(Int64, "int")
        @test reason(() -> infer_int(model, [-1, 0])) == :domain
        @test reason(() -> infer_int(Model(sample("first")), [0, 0, 0])) == :unsupported
        @test_throws DimensionMismatch infer_int(model, [0])
    end

    @testset "a rejected replacement leaves the old model" begin
        slot = Slot(sample("first"); require=Model(sample("first")).spec_text)
        @test reason(() -> replace!(slot, sample("weaker"))) == :requirement
        @test reason(() -> replace!(slot, read(sample("damaged")))) == :digest
        @test reason(() -> replace!(Slot(sample("first")), sample("wider"))) == :requirement
        @test infer(slot, X) == FIRST
        @test infer(replace!(slot, sample("second")), X) == SECOND
    end

    @testset "$kind counts, and goes on past a bad column" for kind in (Model, Slot)
        holder = kind(sample("first"); clamp=true)
        y, reasons = infer_each(holder, [X[:, 1:2] [NaN, 0, 0] [3000, 0, 0]])
        @test reasons == [nothing, nothing, :nan, nothing]
        @test y[:, 1:2] == FIRST[:, 1:2] && all(isnan, y[:, 3])
        @test counts(holder) == counts(holder, "load") == Ouroboros.Counts(3, 1, 1)
        @test counts(holder, "depth") == Ouroboros.Counts(3, 0, 0)
        @test (holder.digest, holder.backend) == (EXPECTED["first_digest"], "native")
        @test kind(sample("table")).may_be_missing == [true, true, false, false]
        y, reasons = infer_each(kind(sample("int")), [matrix(Int64, "int_rows") [0, 0]]; fixed_point=true)
        @test y == [matrix(Int64, "int") 0] && reasons[end] == :domain
        @test reason(() -> Ouroboros.infer_device(holder, Ptr{Float32}(8), 1, Ptr{Float32}(8))) == :unsupported
    end

    @testset "signers and digests" begin
        @test reason(() -> Model(sample("second"); digest=EXPECTED["first_digest"])) == :digest
        signers = read(joinpath(SAMPLES, "key.pub"), String)
        slot = Slot(sample("signed"); signers, digest=EXPECTED["first_digest"])
        @test reason(() -> replace!(slot, sample("first"))) == :signature
        @test reason(() -> Index(kept("v1_index"); signers)) == :signature
        @test reason(() -> Filter(kept("v1_filter_plain"); signers)) == :signature
    end

    @testset "a lease is of one model" begin
        slot = Slot(sample("first"))
        ended = lease(slot) do model
            @test infer(model, X) == FIRST && counts(model).answered == size(X, 2)
            @test_throws ArgumentError replace!(slot, sample("second"))
            model
        end
        @test reason(() -> infer(ended, X)) == :argument
        @test replace!(slot, sample("second")).digest == Model(sample("second")).digest
    end

    @testset "it builds an index over each type of key" begin
        cubes = (-999:999) .^ 3
        for keys in (cubes, cubes ./ 8, UInt32.(0:999), sort("https://example.org/" .* string.(cubes)))
            some = keys[1:2:end]
            index = Index(Ouroboros.bundle(Ouroboros.build_index(some; epsilon=4)), some)
            @test lower_bound(index, keys) == searchsortedfirst.(Ref(some), keys)
            @test Ouroboros.positions(index, keys[4], keys[9]) == 3:5
            @test reason(() -> Ouroboros.build_index(reverse(keys))) == :argument
        end
    end

    @testset "an index searches as Julia does" begin
        keys = parse.(UInt64, EXPECTED["sorted"])
        index, queries = Index(kept("v1_index"), keys), [keys; keys .+ 1; 0; typemax(UInt64)]
        expected = searchsortedfirst.(Ref(keys), queries)
        @test lower_bound(index, queries) == lower_bound.(Ref(index), queries) == expected
        windows = Ouroboros.window.(Ref(index), queries)
        @test all(first.(windows) .<= expected .<= last.(windows) .+ 1)
        @test Ouroboros.positions(index, keys[5], keys[50]) == findall(in(keys[5]:keys[50]), keys)
        @test (length(index), index.epsilon) == (length(keys), 8)
        @test reason(() -> Index(kept("v1_index"), keys[2:end])) == :proof
        @test reason(() -> Index(sample("missing"))) == :io
        @test_throws ArgumentError lower_bound(Index(kept("v1_index")), 1)
        @test_throws InexactError lower_bound(index, -1)
        finalize(index)
        @test_throws ArgumentError lower_bound(index, 1)
    end

    @testset "a filter of $name answers and grows" for (name, keys, features, moved, passed) in (
        ("columns", matrix(Float64, "key_rows"), nothing, keys -> keys .+ 2^-10, 553),
        ("uint64", parse.(UInt64, EXPECTED["integers"]), nothing, keys -> keys .+ 1, 419),
        ("bytes", String.(EXPECTED["texts"]), matrix(Float64, "features"), keys -> keys .* "!", 388),
    )
        path, others = kept("v1_filter_$name"), moved(keys)
        filter = Filter(path, keys; features)
        @test filter.keys_checked && all(may_contain(filter, keys; features))
        @test !isnothing(features) || (keys isa Matrix ? keys[:, 1] : keys[1]) in filter
        @test count(may_contain(filter, others; features)) == passed
        @test reason(() -> Filter(path, others; features)) == :proof
        @test reason(() -> may_contain(filter, zeros(7, 1))) == :argument
        grown = Filter(Ouroboros.bundle(append!(filter, others; features)), others; features)
        @test 0 < grown.expected_rate == filter.expected_rate <= filter.worst_rate
        @test grown.digest != filter.digest && grown.spec_text == filter.spec_text
    end

    @testset "a plain filter is built from $(typeof(keys))" for (keys, none, others) in (
        (collect(1:2000), UInt64[], collect(2001:22000)),
        (string.(1:2000), String[], string.(2001:22000)),
        ([1:2000 1:2000]', zeros(2, 0), [1:20000 2:20001]'),
    )
        built = Ouroboros.build_filter(keys)
        filled = append!(Ouroboros.build_filter(none; capacity=2000), keys)
        for filter in (built, filled)
            again = Filter(Ouroboros.bundle(filter), keys)
            @test all(may_contain(filter, keys)) && again.spec_text == filter.spec_text
            @test 100 < count(may_contain(again, others)) < 260
        end
        @test reason(() -> Ouroboros.build_filter(keys; fpr=2)) == :argument
    end

    @testset "the example in the docs" begin
        page = read(joinpath(@__DIR__, "../../../docs/reference/bindings.md"), String)
        answer = cd(mktempdir()) do
            cp(sample("first"), "model.ouro")
            cp(sample("second"), "next.ouro")
            include_string(Module(), match(r"```julia\n(.*?)```"s, page)[1])
        end
        @test answer == infer(Model(sample("second")), [0.5, 12, 0])
    end

    @testset "replacing while other threads infer and collect garbage" begin
        @test Threads.nthreads() > 1
        slot, done = Slot(sample("first")), Threads.Atomic{Bool}(false)
        readers = map(1:2) do _
            Threads.@spawn begin
                right = true
                while true
                    right &= infer(slot, X) in (FIRST, SECOND)
                    done[] && return right
                    yield()
                end
            end
        end
        for round in 1:20
            replace!(slot, read(sample(isodd(round) ? "second" : "first")))
            @test infer(slot, X) == (isodd(round) ? SECOND : FIRST)
            GC.gc(false)
        end
        done[] = true
        @test all(fetch, readers)
    end
end
