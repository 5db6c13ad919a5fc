import pytest

from ratings.formats import FormatError, alpaca


def test_outputs_read_back_exactly(save):
    outputs = [alpaca.Output("Say é", " two\nlines ", "heron", "birds"), alpaca.Output("Hush", "")]
    assert alpaca.read_outputs(save(alpaca.dump_outputs(outputs))) == outputs


def test_annotations_read_back_exactly(save):
    items = [alpaca.Annotation("Hi", "a", "b", p, "heron", "wren", "judge") for p in (1.25, None)]
    assert alpaca.read_annotations(save(alpaca.dump_annotations(items))) == items


def test_a_file_of_prompts_is_not_taken_for_outputs(save):
    with pytest.raises(FormatError, match="mine, row 1: output is empty or missing"):
        alpaca.read_outputs(save([{"instruction": "Hi"}]), name="mine")


def test_an_output_without_its_instruction_is_refused(save):
    with pytest.raises(FormatError, match="row 3: instruction is empty"):
        alpaca.read_outputs(save("instruction,output\nHi,Hello.\n,Bye.\n"))
