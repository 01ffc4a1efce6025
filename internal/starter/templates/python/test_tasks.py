import unittest

from jobd import testing

from tasks import app, welcome


class WelcomeTest(unittest.TestCase):
    def test_greets_each_guest(self) -> None:
        # The whole workflow runs here, with no Redis, no jobd and no waiting.
        report = testing.run(app, welcome.job({"names": ["Ada", "Grace"]}))
        self.assertEqual(report.result, "Hello, Ada! Hello, Grace!", report.error)
        self.assertEqual(list(report.steps), ["invite"])
