"""The node on a machine of its own: a network namespace with nothing but loopback."""

import json
import os
import subprocess
import sys

import pytest

from kit import command, save, scene

# The kernel counts every packet and connection that finds no route, from native code too.
INSIDE = """
import fcntl, json, pathlib, socket, struct, subprocess, sys

def unrouted():
    names, counts = pathlib.Path("/proc/net/snmp").read_text().splitlines()[:2]
    return int(dict(zip(names.split(), counts.split()))["OutNoRoutes"])

SIOCSIFFLAGS, IFF_UP = 0x8914, 1
fcntl.ioctl(socket.socket(), SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
subprocess.run(sys.argv[1:], check=True, stdout=sys.stderr)
ours = unrouted()
socket.socket().connect_ex(("192.0.2.1", 80))  # an address kept for examples
print(json.dumps([ours, unrouted()]))
"""
CUT_OFF = "unshare", "--map-root-user", "--net"


@pytest.mark.dds
@pytest.mark.parametrize("backend", ["openvino", "onnxruntime:cpu"])
def test_the_node_runs_without_torch_and_tries_no_connection(toy_copy, tmp_path, backend):
    if subprocess.run([*CUT_OFF, "true"]).returncode:
        pytest.skip("this system gives its users no network namespaces")
    (toy_copy / "weights.safetensors").unlink()
    (tmp_path / "torch.py").write_text("raise ModuleNotFoundError('none', name='torch')")
    picture, video = save(tmp_path / "frame.png", scene(0).frame.rgb), tmp_path / "out.mp4"
    demo = command("demo", picture, "--model", toy_copy, "--backend", backend, "-o", video)
    # The runtimes keep quiet under CI=, and a proxy on loopback would hide them.
    kept = {k: v for k, v in os.environ.items() if k != "CI" and "PROXY" not in k.upper()}
    done = subprocess.run(
        [*CUT_OFF, sys.executable, "-c", INSIDE, *demo],
        env=kept | {"PYTHONPATH": str(tmp_path), "HOME": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0 and video.exists(), done.stderr
    assert json.loads(done.stdout) == [0, 1]
