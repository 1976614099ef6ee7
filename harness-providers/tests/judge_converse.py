"""Has botocore judge requests to Converse: their shape, and their signature.

Reads one request a line, and answers each with null or an objection. It opens no connection, and
knows only the made-up key that it is given.
"""

import json
import re
import sys
from typing import Any
from urllib.parse import unquote

from botocore.auth import SigV4Auth  # type: ignore[import-untyped]
from botocore.awsrequest import AWSRequest  # type: ignore[import-untyped]
from botocore.credentials import Credentials  # type: ignore[import-untyped]
from botocore.loaders import Loader  # type: ignore[import-untyped]
from botocore.model import ServiceModel  # type: ignore[import-untyped]
from botocore.serialize import create_serializer  # type: ignore[import-untyped]
from botocore.validate import ParamValidator  # type: ignore[import-untyped]

KEY_ID, SECRET, REGION, VERDICTS = sys.argv[1:]
SERVICE = ServiceModel(Loader().load_service_model("bedrock-runtime", "service-2"))
OPERATION = SERVICE.operation_model("ConverseStream")


def shape_objection(request: dict[str, Any]) -> str | None:
    model = unquote(request["path"].split("/")[2])
    parameters = {**json.loads(request["body"]), "modelId": model}
    report = ParamValidator().validate(parameters, OPERATION.input_shape)
    if report.has_errors():
        return str(report.generate_report())
    own = create_serializer("rest-json").serialize_to_request(parameters, OPERATION)
    if own["url_path"] != request["path"]:
        return f"the path should be {own['url_path']}"
    return None


def signature_objection(request: dict[str, Any]) -> str | None:
    headers = request["headers"]
    parts = re.fullmatch(
        r"AWS4-HMAC-SHA256 Credential=(\S+), SignedHeaders=(\S+), Signature=(\w+)",
        headers.get("authorization", ""),
    )
    if parts is None:
        return "it is not signed"
    names = parts[2].split(";")
    if any(name.startswith("x-amz") and name not in names for name in headers):
        return "one of AWS's headers is not signed"
    again = AWSRequest(
        method="POST",
        url=f"http://{headers['host']}{request['path']}",
        headers={name: headers[name] for name in names},
        data=request["body"].encode(),
    )
    again.context["timestamp"] = headers["x-amz-date"]
    signer = SigV4Auth(Credentials(KEY_ID, SECRET), SERVICE.signing_name, REGION)
    text = signer.string_to_sign(again, signer.canonical_request(again))
    if (signer.scope(again), signer.signature(text, again)) != (parts[1], parts[3]):
        return "the signature does not match"
    return None


def main() -> None:
    with open(VERDICTS, "a", encoding="utf-8") as verdicts:
        for line in sys.stdin.buffer:
            request = json.loads(line)
            objection = shape_objection(request) or signature_objection(request)
            print(json.dumps(objection), file=verdicts, flush=True)
            print(json.dumps(objection), flush=True)


if __name__ == "__main__":
    main()
