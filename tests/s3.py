"""moto's S3 on loopback, behind a switch that tests can turn off."""

import contextlib
import threading
import uuid

import botocore.session
from aiobotocore.session import get_session
from moto.server import create_backend_app
from werkzeug.serving import WSGIRequestHandler, make_server

from swfkit.codecs import S3Offload


class _Quiet(WSGIRequestHandler):
    def log(self, *args):
        pass


class S3:
    def __init__(self):
        self.bucket = f"payloads-{uuid.uuid4().hex}"
        self.requests = []
        self.refusal = None
        """The HTTP status and error code to answer every request with."""
        self._moto = create_backend_app("s3")
        self.server = make_server("127.0.0.1", 0, self._answer, threaded=True, request_handler=_Quiet)
        self.url = f"http://127.0.0.1:{self.server.server_port}"
        self.client = botocore.session.get_session().create_client(
            "s3", "us-east-1", endpoint_url=self.url, aws_access_key_id="test", aws_secret_access_key="test"
        )

    def _answer(self, environ, start_response):
        self.requests.append((environ["REQUEST_METHOD"], environ["PATH_INFO"]))
        if not self.refusal:
            return self._moto(environ, start_response)
        environ["wsgi.input"].read(int(environ.get("CONTENT_LENGTH") or 0))
        status, code = self.refusal
        start_response(f"{status} {code}", [("Content-Type", "application/xml")])
        return [f"<Error><Code>{code}</Code></Error>".encode()]

    def codec(self, **options):
        session = get_session()
        session.set_credentials("test", "test")
        defaults = {"session": session, "endpoint_url": self.url, "region": "us-east-1"}
        return S3Offload(self.bucket, **{**defaults, **options})

    def objects(self):
        listed = self.client.list_objects_v2(Bucket=self.bucket).get("Contents", [])
        return {
            o["Key"]: self.client.get_object(Bucket=self.bucket, Key=o["Key"])["Body"].read() for o in listed
        }


@contextlib.contextmanager
def s3_server():
    s3 = S3()
    thread = threading.Thread(target=s3.server.serve_forever, args=(0.01,))
    thread.start()
    try:
        s3.client.create_bucket(Bucket=s3.bucket)
        s3.requests.clear()
        yield s3
    finally:
        s3.client.close()
        s3.server.shutdown()
        s3.server.server_close()
        thread.join()
