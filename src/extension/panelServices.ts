import type * as vscode from 'vscode';
import type { LogService } from '../runs/logService';

export interface PanelServices {
  logs: LogService;
  memory: vscode.Memento;
  output: vscode.LogOutputChannel;
}
