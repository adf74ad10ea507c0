import asyncio

from queueing.api.corking import _Corked


class Wire(list):
    write = list.append

    def is_closing(self):
        return False


def test_a_small_answer_is_one_packet_and_a_long_stream_is_not_held_back():
    async def scenario():
        transport = _Corked(wire := Wire())
        transport.write(b"head ")
        transport.write(b"body")
        await asyncio.sleep(0)
        assert wire == [b"head body"]

        transport.write(page := b"x" * 100_000)
        assert wire[1:] == [page]

    asyncio.run(scenario())
