// This program is the worker that jobd.yaml starts.
import { app } from "./tasks.js";

app.work();
